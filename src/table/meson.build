table_deps = [util_dep, cc.find_library('csv'), dependency('zlib', include_type: 'system')]
table_dep = declare_dependency(
    link_with: static_library('table', 'cells.c', 'lines.c', 'numbers.c', 'table.c',
        dependencies: table_deps),
    dependencies: table_deps)
