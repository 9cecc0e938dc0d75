# The command line reads the nodes too, to turn a size into shards.
slurm_nodes_dep = declare_dependency(
    link_with: static_library('slurm-nodes', 'commands.c', 'nodes.c', dependencies: util_dep),
    dependencies: util_dep)
