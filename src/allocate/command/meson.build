executable('fairslice-allocate',
    'main.c', 'result.c', 'rounds.c', 'serve.c', 'sheet.c', 'summary.c', 'supply.c',
    '../../cli/print.c',
    dependencies: [allocate_dep, table_dep],
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
