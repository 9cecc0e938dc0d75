cluster_dep = declare_dependency(
    link_with: static_library('cluster',
        'fair_round.c', 'overdraft.c', 'share_options.c', 'tenants.c',
        dependencies: sheet_dep),
    dependencies: [sheet_dep, client_dep])

slurm_dep = declare_dependency(
    link_with: static_library('slurm',
        'slurm/control.c', 'slurm/describe.c', 'slurm/jobs.c', 'slurm/ledger.c', 'slurm/orders.c',
        'slurm/prolog.c', 'slurm/steering.c',
        dependencies: [cluster_dep, slurm_nodes_dep]),
    dependencies: [cluster_dep, slurm_nodes_dep])

executable('fairslice-slurm', 'slurm/main.c',
    dependencies: slurm_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)

# It fits only the release of Slurm whose headers it is built with. A TaskProlog does without.
if cc.has_header('slurm/spank.h')
    shared_module('spank-fairslice', 'slurm/spank.c',
        name_prefix: '',
        c_args: guest_args,
        override_options: guest_options,
        dependencies: dl_dep,
        install: true,
        install_dir: private_dir)
endif

kubernetes_needs = [
    # Asked through pkg-config, a static libevent_openssl would bring a second OpenSSL.
    cc.find_library('event_openssl', static: get_option('portable')),
    cluster_dep, job_dep, placement_dep, threads_dep, libevent_dep,
    dependency('libcurl', version: '>= 7.66', include_type: 'system'),
    dependency('openssl', include_type: 'system')]

kubernetes_dep = declare_dependency(
    link_with: static_library('kubernetes',
        'kubernetes/agent.c', 'kubernetes/api.c', 'kubernetes/ask.c', 'kubernetes/extender.c',
        'kubernetes/fleet.c', 'kubernetes/http.c', 'kubernetes/informer.c', 'kubernetes/packing.c',
        'kubernetes/webhook.c',
        dependencies: kubernetes_needs),
    dependencies: kubernetes_needs)

executable('fairslice-kubernetes', 'kubernetes/main.c',
    dependencies: kubernetes_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
