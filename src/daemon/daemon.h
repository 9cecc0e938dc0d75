/*
 * The parts of a running daemon. daemon.c owns them all. Everything but the arbiter runs on the one
 * event loop. Timers and callbacks hold job ids, not pointers, unless the job's run owns them.
 *
 *     api_*.c, server.c    requests
 *     queue.c              jobs, their states, and the commit
 *     schedule.c           which pending jobs start
 *     ledger.c             what each user has used
 *     runner.c             a running job's keeper and page
 *     mover.c              suspending, migrating and restarting
 *     census.c             whose processes are on the GPUs
 *     meters.c             their demand, load and energy
 *     steward.c            which jobs are moved automatically
 *     caps.c               caps that change while a job runs
 *     speedometer.c        how fast jobs run on each type of GPU
 *     rounds.c             the GPUs of each type that users are owed
 *     standby.c            interactive jobs, which have GPUs only while they use CUDA
 *     calendar.c           reservations
 *     bypass.c             processes that skip the queue
 *     equity.c, tally.c, timeline.c    what the live views show
 *     guests.c             jobs that Slurm or Kubernetes run
 */
#pragma once

#include <event2/event.h>

#include "daemon/run/arbiter.h"
#include "daemon/shares/accounts.h"
#include "daemon/store/store.h"
#include "gpu/monitor.h"
#include "util/config.h"

typedef struct Queue Queue;
typedef struct Bypasses Bypasses;
typedef struct Calendar Calendar;
typedef struct Census Census;
typedef struct ClockWatch ClockWatch;
typedef struct Standby Standby;
typedef struct Drains Drains;
typedef struct Predictor Predictor;
typedef struct Ledger Ledger;
typedef struct Scheduler Scheduler;
typedef struct Mover Mover;
typedef struct Proof Proof;
typedef struct Meters Meters;
typedef struct Steward Steward;
typedef struct Caps Caps;
typedef struct Speedometer Speedometer;
typedef struct Roster Roster;
typedef struct Rounds Rounds;
typedef struct SlurmLink SlurmLink;
typedef struct Cleanup Cleanup;
typedef struct EndCommands EndCommands;
typedef struct Equity Equity;
typedef struct Tally Tally;
typedef struct Timeline Timeline;
typedef struct Server Server;
typedef struct Settings Settings;

typedef struct {
    Config *config;
    Settings *settings;
    Accounts *accounts;
    char *boot_id;
    char *interposer; /* its path for LD_PRELOAD, or NULL if it has none that would do */
    struct event_base *base;
    Store *store;
    Roster *roster;
    Monitor *monitor;
    Arbiter *arbiter;
    Queue *queue;
    ClockWatch *clock_watch;
    Ledger *ledger;
    Scheduler *scheduler;
    Proof *proof;
    Mover *mover;
    Census *census;
    Meters *meters;
    Steward *steward;
    Caps *caps;
    Speedometer *speedometer;
    Rounds *rounds;
    SlurmLink *slurm_link;
    Drains *drains;
    Calendar *calendar;
    Bypasses *bypasses;
    Standby *standby;
    Predictor *predictor;
    Cleanup *cleanup;
    EndCommands *end_commands;
    Equity *equity;
    Tally *tally;
    Timeline *timeline;
    Server *server;
} Daemon;

/*
 * Makes the parts of a @daemon that has only its config, and adopts the running jobs. @args are
 * those of settings_read(). The state folder must be locked. Clear the daemon either way.
 */
bool daemon_start(Daemon *daemon, char *const *args, GError **error);

/* Saves what is unsaved, and frees all but the config. Running jobs go on. */
void daemon_clear(Daemon *daemon);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_clear)
