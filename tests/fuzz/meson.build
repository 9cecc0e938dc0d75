command_dep = declare_dependency(
    link_whole: static_library('fuzz-command', 'command.c', dependencies: util_dep),
    link_args: '-Wl,--wrap=argp_parse,--wrap=argp_error,--wrap=exit')

# The programs that read a command line of their own, each with main() under another name.
helpers_needs = [command_dep, engine_dep, kubernetes_dep, read_dep, slurm_dep, top_dep,
    allocate_command_dep, simulate_command_dep, web_dep, keeper_dep]
helper_mains = []
foreach name, source : {
    'allocate': 'allocate/command/main.c',
    'kubernetes': 'cluster/kubernetes/main.c',
    'metrics': 'web/metrics.c',
    'slurm': 'cluster/slurm/main.c',
    'top': 'top/main.c',
    'web': 'web/web.c',
}
    helper_mains += static_library('main-' + name, '../../src' / source,
        c_args: ['-Dmain=main_' + name, '-Wno-missing-prototypes'],
        dependencies: helpers_needs)
endforeach

# Each entry builds fuzz_NAME.c against the listed dependencies.
fuzz_targets = {
    'cluster': [kubernetes_dep, slurm_dep,
        declare_dependency(link_args: '-Wl,--wrap=g_spawn_sync')],
    'helpers': [declare_dependency(link_with: helper_mains), helpers_needs],
    'messages': [client_dep, gpu_dep, keeper_dep, page_dep, prediction_dep, shares_dep,
        declare_dependency(sources: files('../../src/interpose/mask.c'))],
    'options': [allocate_command_dep, cli_dep, command_dep, read_dep, store_dep],
    'requests': daemon_dep,
    'tables': [cluster_dep, read_dep],
    'traces': read_dep,
}

fuzz_harness = static_library('fuzz-harness', 'harness.c', dependencies: util_dep)
fuzz_mutator = static_library('fuzz-mutator', 'mutate.c', dependencies: glib_dep)

foreach name, deps : fuzz_targets
    if get_option('fuzz')
        executable('fuzz_' + name, 'fuzz_' + name + '.c',
            link_whole: [fuzz_harness, fuzz_mutator],
            link_args: '-fsanitize=fuzzer',
            dependencies: [util_dep, m_dep, deps])
    else
        test('replay_' + name,
            executable('replay_' + name, 'fuzz_' + name + '.c', 'replay.c',
                link_with: fuzz_harness,
                dependencies: [util_dep, m_dep, deps]),
            args: meson.current_source_dir() / 'inputs' / name,
            protocol: 'tap',
            suite: 'unit')
    endif
endforeach
