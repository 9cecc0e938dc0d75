slices_dep = declare_dependency(
    link_with: static_library('slices', 'slices.c', 'slice_accounts.c', include_directories: src_inc),
    include_directories: src_inc,
    dependencies: m_dep)
placement_dep = declare_dependency(
    link_with: static_library('placement', 'choice.c', 'demand.c', 'forecast.c', 'line.c',
        'order.c', 'placement.c', 'reservation.c', 'usage.c', 'weight.c',
        include_directories: src_inc,
        dependencies: glib_dep),
    include_directories: src_inc,
    dependencies: [glib_dep, m_dep])
prediction_dep = declare_dependency(
    link_with: static_library('prediction', 'prediction.c', 'progress.c', 'progress_line.c',
        include_directories: src_inc),
    include_directories: src_inc,
    dependencies: m_dep)
