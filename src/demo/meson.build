executable('fairslice-demo',
    'display.c', 'main.c', 'runs.c', 'scene_mix.c', 'scene_terms.c', 'stage.c',
    dependencies: [util_dep, m_dep],
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
