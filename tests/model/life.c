#include "life.h"

#include "charges.h"
#include "checks.h"
#include "daemon/measure/meters.h"
#include "daemon/queue/queue.h"
#include "daemon/settings.h"
#include "driver.h"
#include "keepers.h"
#include "tickets.h"
#include "users.h"
#include "util/places.h"

#define LONGEST_TICK_MS 400
/* Of real time, for one step. */
#define PATIENCE_S 60

/* Lets a moment pass for all but the daemon, whose @jobs are given. Returns its length. */
static double pass_time(const GQueue *jobs)
{
    int64_t span_ms = 1 + pick(chance(0.5) ? 50 : LONGEST_TICK_MS);
    double span_s = (double)span_ms / 1000;

    for (const GList *link = jobs->head; link; link = link->next)
        charges_expect(link->data, span_s);
    world->now_ns += span_ms * NS_PER_MS;
    if (now_s() < MAX(world->disk_fails_until, world->driver_hangs_until))
        world->troubled_at = MAX(world->troubled_at, now_s());
    keepers_advance(span_s);
    check_bookings();
    return span_s;
}

static void tick(const Daemon *daemon)
{
    double span_s = pass_time(queue_all(daemon->queue));

    do {
        event_base_loop(daemon->base, EVLOOP_NONBLOCK);
        seam("while it waits");
    } while (driver_serve());
    keepers_obey();
    check_bookings();
    check_waits(daemon, span_s);
}

static void reboot(const GQueue *stored)
{
    note("the machine loses power");
    keepers_lose_power();
    charges_forgive();
    world->counts.reboots++;
    world->boot++;
    for (const GList *link = stored->head; link; link = link->next)
        ticket_allow_for_reboot(link->data);
}

static void kill_any_keeper(void)
{
    Program *program = &world->programs[pick(8)];

    if (program->job && program->has_keeper)
        keeper_kill(program);
}

static void enqueue(Job *job, void *jobs)
{
    g_queue_push_tail(jobs, job);
}

static void stay_down(const Config *config)
{
    g_autofree char *path = g_build_filename(config->state_dir, STORE_NAME, NULL);
    double until = now_s() + between(0, chance(0.7) ? 1 : 30);
    GQueue stored = G_QUEUE_INIT;

    g_mkdir_with_parents(config->state_dir, 0700);
    world->absent_since = now_s();
    keepers_attach();

    g_autoptr(Store) store = store_open(path, NULL);
    require(store && store_each_job(store, enqueue, &stored, NULL), "cannot read the store");
    tickets_catch_up(store);
    if (world->has_failed_commit)
        charges_forgive();
    if (chance(0.1))
        kill_any_keeper();
    if (chance(0.15))
        reboot(&stored);
    while (now_s() < until)
        pass_time(&stored);
    world->troubled_at = MAX(world->troubled_at, now_s());
    g_queue_clear_full(&stored, (GDestroyNotify)job_free);
}

static void lose_or_mend_card(void)
{
    unsigned index = pick(world->n_cards);
    Card *card = &world->cards[index];

    card->is_lost = card->owes_fault = !card->is_lost && chance(0.3);
    card->is_unlisted = card->is_lost && index + 1 < world->n_cards && chance(0.3);
    if (!card->is_lost)
        card->shunned_since = NEVER_S;
    note("GPU %u is %s", index, card->is_unlisted ? "gone" : card->is_lost ? "lost" : "sound");
    world->counts.gpu_losses += card->is_lost;
}

/* Returns whether the daemon is to go on. */
static bool do_harm(void)
{
    switch (pick(12)) {
    case 0:
        return false;
    case 1:
    case 2:
    case 3:
        world->fuse = 1 + pick(12);
        break;
    case 4:
        kill_any_keeper();
        break;
    case 5:
        world->disk_fails_until = now_s() + between(0, 10);
        note("the disk fails until %.3f", world->disk_fails_until);
        break;
    case 6:
        world->driver_hangs_until = now_s() + between(0, 15);
        note("the driver hangs until %.3f", world->driver_hangs_until);
        break;
    case 7:
        world->wall_shift_s = (int64_t)between(-1e5, 1e5);
        note("the wall clock is set off by %ld s", world->wall_shift_s);
        world->counts.clock_jumps++;
        break;
    case 8:
        world->restores_fail_until = now_s() + between(0, 40);
        note("restores fail until %.3f", world->restores_fail_until);
        break;
    default:
        lose_or_mend_card();
    }
    return true;
}

/* Even one after another, with every retry, all jobs are done by the time that this sets. */
static void calm_down(void)
{
    note("all is calm");
    world->is_calm = true;
    world->fuse = 0;
    world->must_end_at = now_s() + 300;
    for (unsigned i = 0; i < world->n_cards; i++) {
        world->cards[i].is_lost = world->cards[i].is_unlisted = world->cards[i].owes_fault = false;
        world->cards[i].shunned_since = NEVER_S;
    }
    FOR_EACH_OPEN_JOB(id)
    {
        const Order *order = &world->tickets[id].order;

        world->must_end_at += (order->retries + 2) * (order->work_s + order->pause_s + 10);
    }
}

static bool step(const Daemon *daemon)
{
    alarm(PATIENCE_S);
    if (world->counts.steps < world->n_steps)
        world->counts.steps++;
    else if (!world->is_calm)
        calm_down();

    if (world->is_calm)
        users_let_go(daemon);
    else if (chance(world->fault_rate) && !do_harm())
        return false;
    else
        users_act(daemon);
    check_bookings();
    check_jobs(daemon);
    for (unsigned n_ticks = pick(4); n_ticks > 0; n_ticks--) {
        tick(daemon);
        check_jobs(daemon);
    }
    check_charges(daemon);
    world->is_over = world->is_calm && world->first_open_id > world->last_id;
    return !world->is_over;
}

void live(const char *config_path)
{
    char *const args[] = {(char *)config_path, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = settings_read(args, &error);

    require(config, "%s", error->message);

    Daemon daemon = {.config = config};
    world_daemon = &daemon;
    world->fuse = 0;
    g_random_set_seed(pick(G_MAXINT));
    alarm(PATIENCE_S);
    stay_down(config);
    note("the daemon starts");
    require(daemon_start(&daemon, args, &error), "the daemon does not start: %s", error->message);
    world->absent_since = NEVER_S;
    if (!world->is_calm && chance(0.1))
        world->fuse = 1 + pick(6);
    /* It takes requests only once it has heard from the driver, or has given up on that. */
    while (!monitor_has_reported(daemon.monitor))
        tick(&daemon);
    while (step(&daemon))
        continue;
    if (world->is_over)
        check_the_end(&daemon);
    note("the daemon stops");
    world->counts.daemon_stops++;
    meters_save_soon(daemon.meters);
    daemon_clear(&daemon);
    keepers_obey();
    world_daemon = NULL;
}
