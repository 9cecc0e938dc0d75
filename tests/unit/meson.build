# Each entry builds test_NAME.c against the listed dependencies.
unit_tests = {
    'job_page': [page_dep, slices_dep, threads_dep,
        declare_dependency(sources: files('../../src/daemon/arbiter.c'))],
    'interpose': interpose_pure_dep,
    'slices': slices_dep,
}

foreach name, deps : unit_tests
    test(name,
        executable('test_' + name, 'test_' + name + '.c',
            include_directories: src_inc,
            dependencies: [cmocka_dep, deps]),
        env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
        protocol: 'tap',
        suite: 'unit')
endforeach
