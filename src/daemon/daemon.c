/* Makes the daemon's parts, joins them up, and frees them, each in the order that they need. */
#include "daemon/daemon.h"

#include "daemon/api/server.h"
#include "daemon/lab/bypass.h"
#include "daemon/lab/calendar.h"
#include "daemon/lab/drains.h"
#include "daemon/lab/roster.h"
#include "daemon/lab/slips.h"
#include "daemon/measure/census.h"
#include "daemon/measure/meters.h"
#include "daemon/measure/speedometer.h"
#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/moves/proof.h"
#include "daemon/moves/steward.h"
#include "daemon/queue/cleanup.h"
#include "daemon/queue/clock_watch.h"
#include "daemon/queue/job_files.h"
#include "daemon/queue/log_access.h"
#include "daemon/queue/queue.h"
#include "daemon/run/end_commands.h"
#include "daemon/run/guests.h"
#include "daemon/run/job_env.h"
#include "daemon/run/runner.h"
#include "daemon/run/slurm_link.h"
#include "daemon/run/standby.h"
#include "daemon/schedule/admission.h"
#include "daemon/schedule/predict.h"
#include "daemon/schedule/schedule.h"
#include "daemon/settings.h"
#include "daemon/shares/ledger.h"
#include "daemon/shares/rounds.h"
#include "daemon/views/equity.h"
#include "daemon/views/tally.h"
#include "daemon/views/timeline.h"
#include "util/error.h"
#include "util/places.h"
#include "util/text.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
/* How many of the latest jobs are read at the start, for the live views. */
#define MAX_RECALLED 1000

static void announce(const Daemon *daemon)
{
    unsigned n_gpus = monitor_inventory(daemon->monitor)->n_gpus;
    g_auto(GStrv) slips = slips_find(daemon);

    for (char **slip = slips; *slip; slip++)
        say("warning: %s", *slip);
    say("serving %s on %s, with %u GPU%s", geteuid() == 0 ? "all users" : user_name(geteuid()),
        daemon->config->socket, n_gpus, text_plural(n_gpus));
}

static void on_gpu_news(void *data)
{
    Daemon *daemon = data;

    drains_update(daemon->drains);
    calendar_update(daemon->calendar);
    guests_review(daemon);
    census_take(daemon);
    proof_note_reading(daemon->proof);
    if (roster_update(daemon->roster, monitor_inventory(daemon->monitor)))
        mover_renumber(daemon);
    mover_note_reading(daemon->mover);
    rounds_tick(daemon->rounds, speedometer_read(daemon->speedometer));
    if (meters_read(daemon->meters)) {
        steward_look(daemon->steward);
        equity_update(daemon->equity);
        timeline_update(daemon->timeline);
    }
    bypasses_review(daemon->bypasses);
    queue_ask_for_turn(daemon->queue);
    /* Not before, or the first GPU job would be refused for want of GPUs. */
    if (server_open(daemon->server))
        announce(daemon);
}

static void recall_if_ended(Job *job, void *data)
{
    const Daemon *daemon = data;

    if (job_has_ended(job)) {
        tally_recall(daemon->tally, job);
        timeline_recall(daemon->timeline, job);
    }
    job_free(job);
}

/* Makes the parts that observe the jobs. They hear of each change in this order. */
static bool follow_queue(Daemon *daemon, GError **error)
{
    admission_recall_groups(daemon);
    if (!(daemon->clock_watch = clock_watch_new(daemon, error)) ||
        !(daemon->predictor = predictor_new(daemon, error)) ||
        !(daemon->drains = drains_new(daemon, error)) ||
        !(daemon->calendar = calendar_new(daemon, error)) ||
        !(daemon->ledger = ledger_new(daemon, error)) ||
        !(daemon->meters = meters_new(daemon, error)) ||
        !(daemon->caps = caps_new(daemon, error)) ||
        !(daemon->speedometer = speedometer_new(daemon, error)) ||
        !(daemon->rounds = rounds_new(daemon, error)))
        return false;
    daemon->steward = steward_new(daemon);
    daemon->scheduler = schedule_new(daemon);
    daemon->standby = standby_new(daemon);
    daemon->bypasses = bypasses_new(daemon);
    daemon->equity = equity_new(daemon);
    daemon->tally = tally_new(daemon);
    daemon->timeline = timeline_new(daemon);
    store_some_jobs(daemon->store, store_last_id(daemon->store) - MAX_RECALLED, G_MAXINT64,
                    MAX_RECALLED, recall_if_ended, daemon, NULL);
    return (daemon->proof = proof_new(daemon, error)) &&
           (daemon->mover = mover_new(daemon, error)) &&
           (daemon->end_commands = end_commands_new(daemon, error));
}

bool daemon_start(Daemon *daemon, char *const *args, GError **error)
{
    const Config *config = daemon->config;
    g_autofree char *store_path = g_build_filename(config->state_dir, STORE_NAME, NULL);

    if (!g_file_get_contents(BOOT_ID_PATH, &daemon->boot_id, NULL, error) ||
        !job_files_make_folders(config, error))
        return false;
    job_files_warn_of_barriers(config);
    g_strchomp(daemon->boot_id);
    daemon->interposer = job_env_find_interposer(config);
    daemon->base = event_base_new();
    if (!daemon->base)
        return fail_errno(error, "cannot make an event loop");
    daemon->accounts = accounts_new(config);
    daemon->settings = settings_new(daemon, args);
    log_access_update(daemon);
    settings_observe(daemon->settings, log_access_update, daemon);
    daemon->store = store_open(store_path, error);
    if (!daemon->store)
        return false;
    daemon->queue = queue_new(daemon, error);
    if (!daemon->queue || !follow_queue(daemon, error))
        return false;
    daemon->slurm_link = slurm_link_new(config);
    daemon->cleanup = cleanup_new(daemon);
    daemon->server = server_new(daemon, error);
    if (!daemon->server)
        return false;
    daemon->census = census_new();
    daemon->arbiter = arbiter_new();
    daemon->roster = roster_new(config);
    daemon->monitor = monitor_new(daemon->base, config->driver_timeout_s,
                                  roster_recall(daemon->roster), on_gpu_news, daemon);
    clock_watch_start(daemon->clock_watch);
    schedule_take_up(daemon);
    if (!runner_adopt_all(daemon, error))
        return false;
    mover_adopt_all(daemon->mover);
    return true;
}

void daemon_clear(Daemon *daemon)
{
    g_clear_pointer(&daemon->server, server_free);
    if (daemon->queue)
        runner_release_all(daemon);
    g_clear_pointer(&daemon->queue, queue_free);
    g_clear_pointer(&daemon->clock_watch, clock_watch_free);
    g_clear_pointer(&daemon->scheduler, schedule_free);
    g_clear_pointer(&daemon->equity, equity_free);
    g_clear_pointer(&daemon->tally, tally_free);
    g_clear_pointer(&daemon->timeline, timeline_free);
    g_clear_pointer(&daemon->standby, standby_free);
    g_clear_pointer(&daemon->bypasses, bypasses_free);
    g_clear_pointer(&daemon->calendar, calendar_free);
    g_clear_pointer(&daemon->steward, steward_free);
    g_clear_pointer(&daemon->rounds, rounds_free);
    g_clear_pointer(&daemon->speedometer, speedometer_free);
    g_clear_pointer(&daemon->caps, caps_free);
    g_clear_pointer(&daemon->meters, meters_free);
    g_clear_pointer(&daemon->mover, mover_free);
    g_clear_pointer(&daemon->proof, proof_free);
    g_clear_pointer(&daemon->ledger, ledger_free);
    g_clear_pointer(&daemon->end_commands, end_commands_free);
    g_clear_pointer(&daemon->slurm_link, slurm_link_free);
    g_clear_pointer(&daemon->cleanup, cleanup_free);
    g_clear_pointer(&daemon->arbiter, arbiter_free);
    g_clear_pointer(&daemon->monitor, monitor_free);
    g_clear_pointer(&daemon->roster, roster_free);
    g_clear_pointer(&daemon->predictor, predictor_free);
    g_clear_pointer(&daemon->drains, drains_free);
    g_clear_pointer(&daemon->census, census_free);
    g_clear_pointer(&daemon->store, store_free);
    g_clear_pointer(&daemon->settings, settings_free);
    g_clear_pointer(&daemon->accounts, accounts_free);
    g_clear_pointer(&daemon->base, event_base_free);
    g_free(daemon->interposer);
    g_free(daemon->boot_id);
}
