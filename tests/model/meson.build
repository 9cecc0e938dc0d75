# The functions that have a STAND_IN. The daemon's own code is linked unchanged.
stand_ins = [
    'arbiter_add', 'arbiter_free', 'arbiter_new', 'arbiter_remove', 'arbiter_reweigh',
    'checkpointer_call', 'checkpointer_free', 'checkpointer_new', 'fchown', 'fcntl64',
    'g_file_get_contents', 'helper_spawn', 'kill', 'lchown', 'peer_fill_launch', 'peer_identify',
    'probe_free', 'probe_start', 'proc_continue', 'proc_read', 'proc_table_read',
    'store_transact']

executable('model',
    'charges.c', 'checkpoints.c', 'checks.c', 'driver.c', 'keepers.c', 'kernel.c', 'life.c',
    'main.c', 'orders.c', 'programs.c', 'tickets.c', 'users.c', 'world.c',
    dependencies: daemon_dep,
    export_dynamic: true,
    link_args: '-Wl,--wrap=' + ',--wrap='.join(stand_ins))
