/*
 * A job that runs unhindered pays for just what it has booked and used, and one that is suspended
 * or waits pays nothing. On the way from one to the other, or with a lost GPU, it pays at most for
 * all of its GPUs.
 */
#include "charges.h"

#include "daemon/queue/queue.h"
#include "daemon/shares/ledger.h"
#include "keepers.h"
#include "programs.h"

#define SLACK 0.05

static bool is_anchored; /* the ledger has been read in this life */

static UserBook *book_of(int64_t id)
{
    return &world->users[world->tickets[id].order.user];
}

static void add(Bounds *bounds, double least, double most)
{
    bounds->least += least;
    bounds->near_least += least;
    bounds->most += most;
    bounds->near_most += most;
}

static double booked_gpus(const Program *program)
{
    const Page *page = program_page(program);
    double sum = 0;

    for (unsigned i = 0; page && !page->is_vacant && i < page->n_devices; i++) {
        uint64_t usable_bytes = card_usable_bytes(&world->cards[program_card(program, i)]);
        uint64_t cap_bytes = page->devices[i].cap_bytes;

        sum += cap_bytes ? (double)cap_bytes / (double)usable_bytes : 1;
    }
    return sum;
}

void charges_expect(const Job *job, double span_s)
{
    const Program *program = program_of_job(job->id);
    Bounds *reserved = &book_of(job->id)->reserved;

    world->tickets[job->id].is_moving = job->moves.trip != NULL;
    if (job->state != JOB_RUNNING || job->array)
        return;
    for (unsigned i = 0; i < job->n_grants; i++)
        world->tickets[job->id].has_lost_gpu |=
            world->cards[card_find(job->grants[i].uuid)].is_lost;

    /* A start whose keeper dies before it has begun the program is taken back, and may be free. */
    bool is_unhindered = program && program->pid && !job->moves.trip && !job->is_unsaved &&
                         !world->tickets[job->id].has_lost_gpu &&
                         (job->n_grants == 0 || !program_page(program)->is_vacant);
    if (is_unhindered)
        add(reserved, booked_gpus(program) * span_s, booked_gpus(program) * span_s);
    else
        add(reserved, 0, job->request.demand.n_gpus * span_s);
}

void charges_add_work(int64_t id, double busy_s)
{
    world->tickets[id].busy_s += busy_s;
    add(&book_of(id)->busy, world->tickets[id].is_moving ? 0 : busy_s, busy_s);
}

void charges_add_start(int64_t id, int least, int most)
{
    add(&book_of(id)->started, least, most);
}

void charges_forgive(void)
{
    for (UserBook *book = world->users; book < world->users + N_USERS; book++)
        book->busy.is_loose = book->reserved.is_loose = book->started.is_loose = true;
}

static void check_within(double value, Bounds *bounds, unsigned user, const char *what)
{
    if (bounds->is_loose)
        *bounds = (Bounds){.least = MIN(value, bounds->least), .most = MAX(value, bounds->most)};

    double least = is_anchored ? MAX(bounds->least, bounds->near_least) : bounds->least;
    double most = is_anchored ? MIN(bounds->most, bounds->near_most) : bounds->most;
    require(value >= least - SLACK && value <= most + SLACK,
            "user %u is charged for %.3f %s, which is not between %.3f and %.3f", FIRST_UID + user,
            value, what, least, most);
    bounds->near_least = bounds->near_most = value;
}

/* A job that is about to start is charged only once it has. */
static bool is_any_starting(const Daemon *daemon)
{
    const GPtrArray *running = queue_running(daemon->queue);

    for (unsigned i = 0; i < running->len; i++) {
        if (!((const Job *)running->pdata[i])->run)
            return true;
    }
    return false;
}

void check_charges(const Daemon *daemon)
{
    LedgerTotals totals[N_USERS] = {0};

    if (is_any_starting(daemon))
        return;
    /* The ledger does not look at a job twice in one instant. */
    world->now_ns += 1000;

    g_autoptr(GArray) report = ledger_report(daemon->ledger, 0, G_MAXINT64, NULL);
    require(report, "cannot read the ledger");
    for (unsigned i = 0; i < report->len; i++) {
        const LedgerTotals *entry = &g_array_index(report, LedgerTotals, i);

        require(entry->uid - FIRST_UID < N_USERS, "a stranger is charged");
        totals[entry->uid - FIRST_UID] = *entry;
    }
    for (unsigned user = 0; user < N_USERS; user++) {
        UserBook *book = &world->users[user];

        check_within(totals[user].busy_s, &book->busy, user, "busy seconds");
        /* Work that was done during a move may be charged later. */
        book->busy.near_most = book->busy.most;
        check_within(totals[user].reserved_s, &book->reserved, user, "reserved seconds");
        check_within((double)totals[user].n_started, &book->started, user, "jobs");
    }
    is_anchored = true;
}
