sqlite_dep = dependency('sqlite3', version: '>= 3.34', include_type: 'system')

store_dep = declare_dependency(
    link_with: static_library('store',
        'store/launch.c', 'store/store.c', 'store/store_count.c', 'store/store_jobs.c',
        dependencies: [util_dep, sqlite_dep]),
    dependencies: [job_dep, util_dep, sqlite_dep])

daemon_sources = files(
    'daemon.c', 'settings.c',

    'api/api_admin.c', 'api/api_clean.c', 'api/api_common.c', 'api/api_doctor.c', 'api/api_enter.c',
    'api/api_guests.c', 'api/api_jobs.c', 'api/api_list.c', 'api/api_machine.c', 'api/api_move.c',
    'api/api_overview.c', 'api/api_reserve.c', 'api/api_steer.c', 'api/api_submit.c',
    'api/api_update.c', 'api/api_usage.c', 'api/api_why.c', 'api/clients.c', 'api/gpu_view.c',
    'api/job_view.c', 'api/json_writer.c', 'api/long_reply.c', 'api/move_view.c', 'api/peer.c',
    'api/server.c', 'api/watch.c',

    'queue/cleanup.c', 'queue/clock_watch.c', 'queue/commit.c', 'queue/dependents.c',
    'queue/dependents_checks.c', 'queue/job_files.c', 'queue/log_access.c', 'queue/queue.c',

    'schedule/admission.c', 'schedule/advice.c', 'schedule/outcomes.c', 'schedule/plan.c',
    'schedule/predict.c', 'schedule/schedule.c', 'schedule/schedule_reasons.c',

    'run/arbiter.c', 'run/container.c', 'run/container_removal.c', 'run/end_commands.c',
    'run/ending.c', 'run/guests.c', 'run/job_env.c', 'run/keeper_errand.c', 'run/keeper_link.c',
    'run/keeper_plan.c', 'run/orphans.c', 'run/reader_link.c', 'run/resize.c', 'run/runner.c',
    'run/runner_page.c', 'run/slurm_link.c', 'run/standby.c',

    'measure/census.c', 'measure/gpu_types.c', 'measure/likeness.c', 'measure/meters.c',
    'measure/peaks.c', 'measure/speed_memory.c', 'measure/speedometer.c',

    'shares/accounts.c', 'shares/ledger.c', 'shares/ledger_store.c', 'shares/round_input.c',
    'shares/rounds.c', 'shares/share_books.c', 'shares/solver_link.c',

    'moves/caps.c', 'moves/mobility.c', 'moves/move_history.c', 'moves/move_places.c',
    'moves/move_room.c', 'moves/mover.c', 'moves/mover_wake.c', 'moves/pilot.c',
    'moves/pilot_steps.c', 'moves/proof.c', 'moves/steward.c', 'moves/steward_reasons.c',

    'lab/bypass.c', 'lab/calendar.c', 'lab/drains.c', 'lab/house.c', 'lab/roster.c', 'lab/slips.c',

    'views/busy_log.c', 'views/digest.c', 'views/equity.c', 'views/tally.c', 'views/timeline.c')

daemon_needs = [prediction_dep, shares_dep, gpu_dep, page_dep, placement_dep, slices_dep,
    store_dep, threads_dep]

daemon_dep = declare_dependency(
    link_with: static_library('daemon', daemon_sources, dependencies: daemon_needs),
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
