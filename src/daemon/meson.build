sqlite_dep = dependency('sqlite3', version: '>= 3.34', include_type: 'system')

store_dep = declare_dependency(
    link_with: static_library('store', 'launch.c', 'store.c', 'store_count.c', 'store_jobs.c',
        dependencies: [util_dep, sqlite_dep]),
    dependencies: [job_dep, util_dep, sqlite_dep])

queue_sources = files(
    'api_clean.c', 'api_common.c', 'api_list.c', 'api_update.c', 'cleanup.c', 'commit.c',
    'clock_watch.c', 'dependents.c', 'dependents_checks.c', 'end_commands.c', 'ending.c',
    'json_writer.c', 'keeper_errand.c', 'keeper_plan.c', 'long_reply.c')

move_sources = files(
    'api_doctor.c', 'api_move.c', 'mobility.c', 'move_history.c', 'move_room.c', 'move_view.c',
    'mover.c', 'pilot.c', 'pilot_steps.c', 'proof.c', 'meters.c', 'steward.c', 'steward_reasons.c',
    'caps.c', 'likeness.c', 'move_places.c', 'mover_wake.c', 'peaks.c')

share_sources = files(
    'gpu_types.c', 'round_input.c', 'rounds.c', 'share_books.c', 'solver_link.c',
    'speed_memory.c', 'speedometer.c')

lab_sources = files(
    'api_enter.c', 'api_reserve.c', 'bypass.c', 'calendar.c', 'container.c',
    'container_removal.c', 'house.c', 'resize.c', 'standby.c')

view_sources = files(
    'api_overview.c', 'busy_log.c', 'digest.c', 'gpu_view.c', 'equity.c', 'tally.c', 'timeline.c')

core_sources = files(
    'accounts.c', 'admission.c', 'advice.c', 'api_admin.c', 'api_guests.c', 'api_jobs.c',
    'api_machine.c', 'api_steer.c', 'api_submit.c', 'api_usage.c', 'api_why.c', 'arbiter.c',
    'census.c', 'clients.c', 'daemon.c', 'drains.c', 'guests.c', 'job_env.c', 'job_files.c',
    'job_view.c', 'keeper_link.c', 'ledger.c', 'ledger_store.c', 'log_access.c', 'orphans.c',
    'outcomes.c', 'peer.c', 'plan.c', 'predict.c', 'queue.c', 'reader_link.c', 'roster.c',
    'runner.c', 'runner_page.c', 'schedule.c', 'schedule_reasons.c', 'server.c', 'settings.c',
    'slurm_link.c', 'watch.c')

daemon_needs = [prediction_dep, shares_dep, gpu_dep, page_dep, placement_dep, slices_dep,
    store_dep, threads_dep]

daemon_dep = declare_dependency(
    link_with: static_library('daemon',
        core_sources, queue_sources, move_sources, share_sources, lab_sources, view_sources,
        dependencies: daemon_needs),
    dependencies: daemon_needs)

executable('fairslice-daemon', 'main.c',
    dependencies: daemon_dep,
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)

keeper_dep = declare_dependency(
    link_with: static_library('keeper',
        'keeper/console.c', 'keeper/logs.c', 'keeper/processes.c', 'keeper/program.c',
        dependencies: proc_dep),
    dependencies: proc_dep)

# It needs libc alone, and a search path would slow every job's start.
executable('fairslice-keeper', 'keeper/main.c',
    dependencies: keeper_dep,
    install: true,
    install_dir: private_dir)

executable('fairslice-reader', 'reader/main.c',
    dependencies: [util_dep, prediction_dep],
    install: true,
    install_dir: private_dir,
    install_rpath: private_rpath)
