real_sources = files('describe.c', 'owed.c', 'residents.c', 'turn.c')

# For whole clusters, the same source is compiled with wider sets of GPUs; see gpu_set.h. Each copy
# is linked into one object that shows only its Scheduler, so that all fit in one program.
wide_real_objects = []
foreach width : ['128', '1024', '8192']
    symbol = 'REAL_SCHEDULER_' + width
    archive = static_library('real-' + width, real_sources, placement_sources,
        c_args: '-DPLACEMENT_MAX_GPUS=' + width,
        include_directories: src_inc,
        dependencies: glib_dep)
    joined = custom_target(input: archive, output: 'real-' + width + '-joined.o',
        command: [cc.cmd_array(), '-r', '-nostdlib', '-u', symbol, '-o', '@OUTPUT@', '@INPUT@'])
    wide_real_objects += custom_target(input: joined, output: 'real-' + width + '.o',
        command: [find_program('objcopy'), '--keep-global-symbol', symbol, '@INPUT@', '@OUTPUT@'])
endforeach
