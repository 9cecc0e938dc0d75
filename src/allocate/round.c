/*
 * OEF's rounding, a job at a time. A user's credit on a type is its deviation plus its share. The
 * user with the most credit, less half the gang that it would start, starts its next job there and
 * pays for it. That is rounding to the nearest, in an order that cannot overbook.
 *
 * A user whose next job does not fit saves its credit instead of spending it on smaller jobs, until
 * all others have had their fill. Its credit grows until it chooses first.
 */
#include <math.h>

#include "allocate/job_types.h"

#define EPSILON 1e-9
#define MAX_DEVIATION 2 /* times the type's GPUs, so that old debts do not rule for ever */
#define END G_MAXUINT

typedef enum {
    PASS_OWED,     /* jobs in order, on the types that they are owed */
    PASS_BACKFILL, /* likewise, but passing over those that do not fit */
    PASS_ANY,      /* on any type that they can use */
} Pass;

typedef struct {
    const SharesInput *input;
    const Shares *shares;
    int *types;
    double free[ALLOCATE_MAX_TYPES];
    double *credits;   /* by user and type */
    double *held;      /* by user */
    unsigned *firsts;  /* by user: its first job */
    unsigned *nexts;   /* by job: its user's next */
    unsigned *cursors; /* by user and type: the job that it would start */
} Round;

static bool is_owed(const Round *round, unsigned job, unsigned type)
{
    const SharesJob *it = &round->input->jobs[job];

    return round->shares->job_owed[job * round->input->n_types + type] > EPSILON * it->gpus &&
           job_can_use(round->input, it, type);
}

static void book(Round *round, unsigned job, unsigned type)
{
    const SharesJob *it = &round->input->jobs[job];

    round->types[job] = (int)type;
    round->free[type] -= it->gpus;
    round->held[it->user] += it->gpus;
    round->credits[it->user * round->input->n_types + type] -= it->gpus;
}

/* Room only shrinks, so a job that is passed over need not be looked at again in this pass. */
static unsigned next_job(const Round *round, unsigned job, unsigned type, Pass pass)
{
    const SharesInput *input = round->input;

    for (; job != END && round->free[type] > EPSILON; job = round->nexts[job]) {
        const SharesJob *it = &input->jobs[job];
        double most = input->users[it->user].max_gpus;

        if (round->types[job] != SHARES_NONE ||
            (most > 0 && round->held[it->user] + it->gpus > most + EPSILON) ||
            !(pass == PASS_ANY ? job_can_use(input, it, type) : is_owed(round, job, type)))
            continue;
        if (it->gpus <= round->free[type] + EPSILON)
            return job;
        if (pass == PASS_OWED)
            break;
    }
    return END;
}

static void run_pass(Round *round, Pass pass)
{
    const SharesInput *input = round->input;
    unsigned k = input->n_types;
    unsigned n_open = input->n_users * k;
    g_autofree unsigned *open = g_new(unsigned, n_open + 1);

    for (unsigned cell = 0; cell < n_open; cell++) {
        open[cell] = cell;
        round->cursors[cell] = round->firsts[cell / k];
    }
    for (;;) {
        unsigned n_kept = 0;
        unsigned best = END;
        double best_claim = -INFINITY;

        for (unsigned i = 0; i < n_open; i++) {
            unsigned cell = open[i];
            unsigned job = round->cursors[cell] =
                next_job(round, round->cursors[cell], cell % k, pass);

            if (job == END)
                continue;
            open[n_kept++] = cell;

            /* A job that is there already counts as that much nearer, which spares many moves. */
            const SharesJob *it = &input->jobs[job];
            double claim = round->credits[cell] - (it->type == (int)(cell % k) ? 0 : it->gpus / 2);
            if (claim > best_claim) {
                best_claim = claim;
                best = cell;
            }
        }
        if (best == END)
            return;
        n_open = n_kept;
        book(round, round->cursors[best], best % k);
    }
}

/* Where a job is to leave its type and a like job of its user is to come there, neither need. */
static void undo_exchanges(Round *round)
{
    const SharesJob *jobs = round->input->jobs;
    int *types = round->types;

    for (unsigned a = 0; a < round->input->n_jobs; a++) {
        int home = jobs[a].type;

        if (home == SHARES_NONE || types[a] == SHARES_NONE || !is_owed(round, a, home))
            continue;
        for (unsigned b = round->firsts[jobs[a].user]; b != END && types[a] != home;
             b = round->nexts[b]) {
            if (types[b] == home && jobs[b].type != home && jobs[b].gpus == jobs[a].gpus &&
                is_owed(round, b, types[a])) {
                types[b] = types[a];
                types[a] = home;
            }
        }
    }
}

/*
 * GPUs that gangs left idle, or that were used beyond all shares, are nobody's debt. They are
 * written off by share, so that deviations keep their sum and a newcomer's 0 is a fair start.
 */
static void settle(const Round *round, double *deviation)
{
    const SharesInput *input = round->input;
    unsigned k = input->n_types;

    for (unsigned j = 0; j < k; j++) {
        double bound = MAX_DEVIATION * input->gpus[j];
        double owed = 0;

        for (unsigned user = 0; user < input->n_users; user++)
            owed += round->shares->owed[user * k + j];

        double lost = owed > EPSILON ? 1 - (input->gpus[j] - round->free[j]) / owed : 0;
        for (unsigned cell = j; cell < input->n_users * k && owed > EPSILON; cell += k) {
            double left = round->credits[cell] - lost * round->shares->owed[cell];

            deviation[cell] = CLAMP(left, -bound, bound);
        }
    }
}

void shares_round(const SharesInput *input, const Shares *shares, double *deviation, int *types)
{
    unsigned n_cells = input->n_users * input->n_types;
    g_autofree double *credits = g_new0(double, n_cells + 1);
    g_autofree double *held = g_new0(double, input->n_users + 1);
    g_autofree unsigned *firsts = g_new0(unsigned, input->n_users + 1);
    g_autofree unsigned *nexts = g_new0(unsigned, input->n_jobs + 1);
    g_autofree unsigned *cursors = g_new0(unsigned, n_cells + 1);
    Round round = {input, shares, types, {0}, credits, held, firsts, nexts, cursors};

    for (unsigned j = 0; j < input->n_types; j++)
        round.free[j] = input->gpus[j];
    for (unsigned cell = 0; cell < n_cells; cell++)
        credits[cell] = deviation[cell] + shares->owed[cell];
    for (unsigned user = 0; user < input->n_users; user++)
        firsts[user] = END;
    for (unsigned job = input->n_jobs; job-- > 0;) {
        const SharesJob *it = &input->jobs[job];

        nexts[job] = firsts[it->user];
        firsts[it->user] = job;
        types[job] = SHARES_NONE;
        if (it->is_pinned && it->type != SHARES_NONE)
            book(&round, job, it->type);
    }
    for (Pass pass = PASS_OWED; pass <= PASS_ANY; pass++)
        run_pass(&round, pass);
    undo_exchanges(&round);
    settle(&round, deviation);
}
