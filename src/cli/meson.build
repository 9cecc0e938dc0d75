executable('fairslice',
    'args.c', 'cancel.c', 'client.c', 'daemon.c', 'endpoint.c', 'follow.c', 'gpus.c',
    'job_options.c', 'logs.c', 'main.c', 'print.c', 'ps.c', 'run.c', 'show.c', 'submission.c',
    'submit.c', 'tail.c', 'usage.c', 'wait.c', 'why.c',
    'doctor.c', 'drain.c', 'move.c', 'reload.c',
    'clean.c', 'directives.c', 'hold.c', 'job_args.c', 'script.c', 'update.c',
    dependencies: [job_dep, util_dep, placement_dep],
    install: true,
    install_rpath: bin_rpath)
