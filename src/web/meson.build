web_dep = declare_dependency(
    link_with: static_library('web', 'exposition.c', 'guard.c', 'listener.c', 'site.c',
        dependencies: [util_dep, libevent_dep]),
    dependencies: [client_dep, libevent_dep])

foreach name : ['metrics', 'web']
    executable('fairslice-' + name, name + '.c',
        dependencies: web_dep,
        install: true,
        install_dir: private_dir,
        install_rpath: private_rpath)
endforeach

install_subdir('dashboard', install_dir: private_dir)
