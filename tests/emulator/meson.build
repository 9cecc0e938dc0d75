test('timeline',
    executable('test_timeline', 'test_timeline.c',
        include_directories: emulator_inc,
        link_with: emulated_machine,
        dependencies: cmocka_dep),
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    protocol: 'tap',
    suite: 'unit')

# test_emulated_driver.py runs each of their cases in a process and on a machine of its own.
foreach name : ['capture', 'checkpoint', 'memory', 'processes', 'streams']
    executable('cases_' + name, 'cases_' + name + '.c', 'harness.c',
        include_directories: emulator_inc,
        link_with: [emulated_cuda, emulated_nvml],
        dependencies: [cmocka_dep, threads_dep],
        export_dynamic: true)
endforeach

executable('checkpoint_client', 'checkpoint_client.c', dependencies: gpu_dep)
