# Each entry builds test_NAME.c against the listed dependencies.
unit_tests = {
    'backfill': placement_dep,
    'balance': placement_dep,
    'config': util_dep,
    'elastic': placement_dep,
    'engine': [engine_dep, read_dep],
    'engine_random': [engine_dep, read_dep],
    'fair_round': cluster_dep,
    'gauge': [prediction_dep, glib_dep],
    'gres': slurm_nodes_dep,
    'inventory': gpu_dep,
    'job_page': [page_dep, slices_dep, threads_dep,
        declare_dependency(sources: files('../../src/daemon/run/arbiter.c'))],
    'interpose': interpose_pure_dep,
    'order': placement_dep,
    'placement': placement_dep,
    'placement_random': [placement_dep, glib_dep],
    'prediction': [prediction_dep, glib_dep],
    'proc': [proc_dep, threads_dep, declare_dependency(link_args: '-Wl,--wrap=access')],
    'progress': [prediction_dep, glib_dep],
    'rules': placement_dep,
    'slices': slices_dep,
    'store': store_dep,
    'tenants': cluster_dep,
    'text': util_dep,
    'units': util_dep,
}

foreach name, deps : unit_tests
    test(name,
        executable('test_' + name, 'test_' + name + '.c',
            include_directories: src_inc,
            dependencies: [cmocka_dep, deps]),
        timeout: 180,
        env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
        protocol: 'tap',
        suite: 'unit')
endforeach
