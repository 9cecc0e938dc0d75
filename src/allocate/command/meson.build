allocate_command_dep = declare_dependency(
    link_with: static_library('allocate-command',
        'gpus_option.c', 'result.c', 'rounds.c', 'serve.c', 'summary.c',
        dependencies: sheet_dep),
    dependencies: sheet_dep)

executable('fairslice-allocate', 'main.c',
    dependencies: allocate_command_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
