simulate_command_dep = declare_dependency(
    link_with: static_library('simulate-command',
        'csv.c', 'options.c', 'output.c', 'report.c', 'results.c', 'summary.c', 'tables.c',
        dependencies: [engine_dep, read_dep]),
    dependencies: [engine_dep, read_dep])

executable('fairslice-simulate', 'main.c',
    dependencies: simulate_command_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)

install_subdir('../report', install_dir: private_dir)
