emulator_dir = private_dir / 'emulator'
emulator_inc = [src_inc, include_directories('.')]

emulated_machine = static_library('emulated-machine',
    'machine/account.c', 'machine/channel.c', 'machine/machine.c', 'machine/mailbox.c',
    'machine/model.c', 'machine/timeline.c',
    include_directories: emulator_inc,
    gnu_symbol_visibility: 'hidden',
    override_options: guest_options,
    c_args: guest_args)

# As in the real driver, a preloaded library never changes what these call or hand out. They hold
# file locks and run threads, so they are never unloaded.
emulator_link_args = ['-Wl,-Bsymbolic', '-Wl,-z,nodelete']

emulated_cuda = shared_library('cuda',
    'cuda/array.c', 'cuda/capture.c', 'cuda/context.c', 'cuda/context_limits.c', 'cuda/copy.c',
    'cuda/device.c', 'cuda/driver.c', 'cuda/engine.c', 'cuda/engine_threads.c', 'cuda/event.c',
    'cuda/exports.c', 'cuda/graph.c', 'cuda/graph_exec.c', 'cuda/graph_memory.c', 'cuda/handle.c',
    'cuda/launch.c', 'cuda/memory.c', 'cuda/memory_info.c', 'cuda/module.c', 'cuda/pool.c',
    'cuda/pool_memory.c', 'cuda/proc_address.c', 'cuda/ptx.c', 'cuda/region.c', 'cuda/stream.c',
    'cuda/variants.c', 'cuda/vmm.c', 'cuda/work.c',
    'cuda/checkpoint.c', 'cuda/checkpoint_server.c', 'cuda/ipc.c', 'cuda/multicast.c',
    'cuda/peer_access.c',
    soversion: '1',
    include_directories: emulator_inc,
    link_with: emulated_machine,
    dependencies: [dl_dep, threads_dep],
    link_args: emulator_link_args,
    gnu_symbol_visibility: 'hidden',
    override_options: guest_options,
    c_args: guest_args,
    install: true,
    install_dir: emulator_dir)

emulated_nvml = shared_library('nvidia-ml',
    'nvml/events.c', 'nvml/inventory.c', 'nvml/readings.c', 'nvml/topology.c', 'nvml/unsupported.c',
    soversion: '1',
    include_directories: emulator_inc,
    link_with: emulated_machine,
    dependencies: threads_dep,
    link_args: emulator_link_args,
    gnu_symbol_visibility: 'hidden',
    override_options: guest_options,
    c_args: guest_args,
    install: true,
    install_dir: emulator_dir)

foreach tool : ['inject', 'setup']
    executable(tool, tool + '.c',
        include_directories: emulator_inc,
        link_with: emulated_machine,
        install: true,
        install_dir: emulator_dir,
        install_rpath: '$ORIGIN/../deps')
endforeach
