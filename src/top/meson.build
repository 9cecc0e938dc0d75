top_needs = [client_dep, m_dep, dependency('ncursesw', include_type: 'system')]

top_dep = declare_dependency(
    link_with: static_library('top', 'feed.c', 'jobs.c', 'keys.c', 'paint.c', 'panes.c', 'screen.c',
        dependencies: top_needs),
    dependencies: top_needs)

executable('fairslice-top', 'main.c',
    dependencies: top_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
