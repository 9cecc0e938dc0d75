libevent_dep = []
foreach name : ['libevent_extra', 'libevent_core']
    libevent_dep += dependency(name, version: '>= 2.1', include_type: 'system',
        static: get_option('portable'))
endforeach
if get_option('portable')
    libevent_dep += declare_dependency(
        link_whole: static_library('portable', '../util/portable.c'))
endif

gpu_dep = declare_dependency(
    link_with: static_library('gpu', 'inventory.c', 'monitor.c',
        dependencies: [util_dep, libevent_dep]),
    dependencies: [util_dep, libevent_dep])

executable('fairslice-driver', 'nvml.c', 'nvml_faults.c', 'nvml_links.c', 'worker.c',
    dependencies: [util_dep, dl_dep],
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
