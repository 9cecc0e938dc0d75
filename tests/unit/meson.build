# Each entry builds test_NAME.c against the listed dependencies.
unit_tests = {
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
