engine_sources = files(
    'contention.c', 'devices.c', 'engine.c', 'heap.c', 'readings.c', 'runs.c',
    '../policies.c',
    '../schedulers/fifo.c',
    '../schedulers/gavel.c',
    '../schedulers/rounds.c',
    '../schedulers/sjf.c',
    '../schedulers/samples.c',
    '../schedulers/static.c',
    '../schedulers/tenants.c',
    '../schedulers/whole.c')
engine_deps = [trace_dep, allocate_dep, placement_dep, prediction_dep]
engine_dep = declare_dependency(
    link_with: static_library('engine', engine_sources, real_sources, wide_real_objects,
        dependencies: engine_deps),
    dependencies: engine_deps)
