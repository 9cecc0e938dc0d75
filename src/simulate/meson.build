# What goes into a simulation and what comes out.
trace_dep = declare_dependency(
    link_with: static_library('trace',
        'outcome.c',
        dependencies: [util_dep, m_dep]),
    dependencies: [util_dep, m_dep])

subdir('real')
subdir('engine')
