read_dep = declare_dependency(
    link_with: static_library('read',
        '../cluster.c', '../trace.c', 'builder.c', 'dates.c', 'fields.c', 'generate.c', 'history.c',
        'load.c', 'native.c', 'profiles.c', 'published.c', 'sacct.c', 'speed_table.c',
        dependencies: [trace_dep, table_dep]),
    dependencies: [trace_dep, table_dep])
