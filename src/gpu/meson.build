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
    link_with: static_library('gpu', 'checkpoint.c', 'errand.c', 'inventory.c', 'monitor.c',
        'probe.c',
        dependencies: [util_dep, libevent_dep]),
    dependencies: [util_dep, libevent_dep])

# Only the helpers load the driver's libraries.
driver_libraries = static_library('driver-libraries',
    'libcuda.c', 'nvml.c', 'nvml_faults.c', 'nvml_links.c',
    dependencies: util_dep)

foreach name, source : {
    'fairslice-checkpoint': 'checkpoint_worker.c',
    'fairslice-driver': 'worker.c',
    'fairslice-probe': 'probe_trial.c',
    'fairslice-probe-subject': 'probe_subject.c',
}
    executable(name, source,
        link_with: driver_libraries,
        dependencies: [gpu_dep, dl_dep],
        install: true,
        install_dir: private_dir,
        install_rpath: private_rpath)
endforeach
