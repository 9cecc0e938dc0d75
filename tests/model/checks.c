#include "checks.h"

#include "daemon/queue/job_files.h"
#include "daemon/queue/queue.h"
#include "job/job_moves.h"
#include "keepers.h"
#include "programs.h"
#include "tickets.h"

/* The daemon backs off from a failing driver or restore for up to a minute. */
#define RECOVERY_S 70
#define LONGEST_IDLE_S 10
#define LONGEST_MOVE_S 30
#define LONGEST_FREEZE_S 2
#define LONGEST_CANCEL_S 15
#define LONGEST_REST_S 60
#define LONGEST_OVERSLEEP_S 2

void check_bookings(void)
{
    uint64_t claimed_bytes[MAX_GPUS] = {0};
    unsigned n_cpus = 0, cards_by_user[N_USERS] = {0};

    FOR_EACH_PROGRAM(program)
    {
        const Order *order = &world->tickets[program->job].order;

        for (unsigned i = 0; program_has_claim(program) && i < order->n_gpus; i++) {
            unsigned card = program_card(program, i);

            claimed_bytes[card] += program_claim_bytes(program, i);
            require(claimed_bytes[card] <= card_usable_bytes(&world->cards[card]),
                    "GPU %u is overbooked, with job %ld among others", card, program->job);
            program->vanished |= (unsigned)world->cards[card].is_unlisted << card;
            cards_by_user[order->user] |= (1U << card) & ~program->vanished;
            require(__builtin_popcount(cards_by_user[order->user]) <=
                        (int)world->users[order->user].max_gpus,
                    "user %u is beyond max_gpus, with job %ld among others",
                    FIRST_UID + order->user, program->job);
        }
        n_cpus += program->is_working ? order->n_cpus : 0;
    }
    require(n_cpus <= HOST_CPUS, "%u CPUs are booked", n_cpus);
}

static Job *load(const Daemon *daemon, int64_t id)
{
    Job *job = store_load_job(daemon->store, id, NULL);

    require(job, "job %ld is lost", id);
    return job;
}

void check_jobs(const Daemon *daemon)
{
    int64_t first_open_id = world->last_id + 1;

    FOR_EACH_OPEN_JOB(id)
    {
        const Job *job = queue_find(daemon->queue, id);
        const Ticket *ticket = &world->tickets[id];

        if (!job) {
            g_autoptr(Job) stored = load(daemon, id);

            ticket_close(stored);
            continue;
        }
        first_open_id = MIN(first_open_id, id);
        require(job_is_active(job) || !program_of_job(id), "job %ld runs, and is listed as %s", id,
                job_state_name(job->state));
        require(job->array || job->gpu_time_s <= ticket->busy_s + 1e-3,
                "job %ld has used %g s, and not %g", id, ticket->busy_s, job->gpu_time_s);
    }
    world->first_open_id = first_open_id;
}

static bool has_place(const Daemon *daemon, const Job *job)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);
    const Order *order = &world->tickets[job->id].order;
    unsigned n_by_type[2] = {0};

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        const Card *card = &world->cards[card_find(inventory->gpus[i].uuid)];

        n_by_type[card->is_large] +=
            !inventory->gpus[i].problem && job->request.demand.mem_bytes <= card_usable_bytes(card);
    }
    return MAX(n_by_type[0], n_by_type[1]) >= order->n_gpus;
}

/* This needs no calm, since a new daemon and a resume by hand both hide a job that was forgotten.
 */
static void check_sleep(const Job *job, Program *program, double span_s)
{
    const Page *page = program_page(program);
    double rest_s = job->moves.rest_until - job_clock();
    bool is_wanted = job->moves.wake == WAKE_FOR_ROOM ||
                     (job->moves.wake == WAKE_ON_CALL && page && page->is_wanted);
    bool is_due = job->state == JOB_SUSPENDED && is_wanted && !job->is_unwanted && rest_s <= 0;

    world->counts.rests += rest_s > 0 && !program->is_resting;
    program->is_resting = rest_s > 0;
    program->overslept_s = is_due && !job_is_offered(job) ? program->overslept_s + span_s : 0;
    require(rest_s < LONGEST_REST_S + 1, "job %ld is to rest for %g s", job->id, rest_s);
    require(program->overslept_s < LONGEST_OVERSLEEP_S, "job %ld is suspended, and never wakes",
            job->id);
}

static void check_headway(const Job *job, Program *program, double span_s, double calm_s)
{
    const Ticket *ticket = &world->tickets[job->id];
    const Trip *trip = job->moves.trip;

    require(!trip || MIN(job_clock() - trip->began_at, calm_s) < LONGEST_MOVE_S,
            "the move of job %ld is stuck at its step '%s'", job->id, trip_step_name(trip->step));
    require(!ticket->is_cancelled || MIN(now_s() - ticket->cancelled_at, calm_s) < LONGEST_CANCEL_S,
            "job %ld outlasts its cancellation", job->id);
    if (!program)
        return;
    check_sleep(job, program, span_s);

    const Page *page = program_page(program);
    bool is_frozen = program->is_paused || (page && page->hold >= PAGE_HOLD) ||
                     (program->cuda != PROCESS_RUNNING && program->cuda != PROCESS_NO_CUDA);
    bool should_run = job->state == JOB_RUNNING && !trip && program->has_keeper && calm_s > 0;
    program->frozen_s = is_frozen && should_run ? program->frozen_s + span_s : 0;
    require(program->frozen_s < LONGEST_FREEZE_S, "job %ld is listed as running, and is frozen",
            job->id);
}

/* A user's next job goes first after a half-life. So may each other user's, for a run apiece. */
static double longest_wait_s(void)
{
    return world->half_life_s + (N_USERS + 1) * 20 * world->mean_work_s;
}

void check_waits(const Daemon *daemon, double span_s)
{
    double calm_s = now_s() - world->troubled_at - RECOVERY_S;
    bool is_busy = false, is_waiting[N_USERS] = {0};
    int64_t waiter = 0;

    FOR_EACH_OPEN_JOB(id)
    {
        const Job *job = queue_find(daemon->queue, id);
        Program *program = program_of_job(id);

        if (!job || job->array)
            continue;
        check_headway(job, program, span_s, calm_s);
        is_busy |= program && job->state == JOB_RUNNING;
        if (ticket_is_ready(id) && has_place(daemon, job)) {
            waiter = id;
            is_waiting[world->tickets[id].order.user] = true;
        }
    }
    if (is_busy || !waiter || calm_s < 0)
        world->idle_since = now_s();
    require(now_s() - world->idle_since < LONGEST_IDLE_S, "job %ld waits while nothing runs",
            waiter);
    for (unsigned user = 0; user < N_USERS; user++) {
        double *wait_s = &world->users[user].passed_over_s;

        *wait_s = is_waiting[user] && calm_s > 0 ? *wait_s + span_s : 0;
        require(*wait_s < longest_wait_s(), "user %u has been passed over for %g s",
                FIRST_UID + user, *wait_s);
    }
    require(!world->is_calm || now_s() < world->must_end_at, "job %ld never ends",
            world->first_open_id);
}

void check_the_end(const Daemon *daemon)
{
    g_autoptr(GArray) left = job_files_list_transient(daemon->config);

    require(queue_all(daemon->queue)->length == 0, "the queue has a job that nobody submitted");
    require(left->len == 0, "job %ld has left files behind", g_array_index(left, int64_t, 0));
    for (int64_t id = 1; id <= world->last_id; id++) {
        g_autoptr(Job) job = world->tickets[id].exists ? load(daemon, id) : NULL;

        require(!job || job->state == world->tickets[id].end, "job %ld has changed since it ended",
                id);
    }
}
