/* Best fit, largest job first. A gang that no host can hold takes the emptiest hosts whole. */
#include <math.h>

#include "allocate/shares.h"

#define EPSILON 1e-9

typedef struct {
    const SharesHost *hosts;
    unsigned n_hosts;
    double *free;
    GArray *seats;
} Seating;

static void take(Seating *seating, SharesSeat seat)
{
    seating->free[seat.host] -= seat.gpus;
    g_array_append_val(seating->seats, seat);
}

static void give_back_from(Seating *seating, unsigned first)
{
    for (unsigned i = first; i < seating->seats->len; i++) {
        SharesSeat seat = g_array_index(seating->seats, SharesSeat, i);

        seating->free[seat.host] += seat.gpus;
    }
    g_array_set_size(seating->seats, first);
}

/* Keeps all of a job's @n seats or none. */
static bool keep(Seating *seating, const SharesSeat *seats, unsigned n, int type, double gpus)
{
    for (unsigned i = 0; i < n; i++) {
        if (seats[i].host >= seating->n_hosts || seating->hosts[seats[i].host].type != type ||
            seats[i].gpus > seating->free[seats[i].host] + EPSILON)
            return false;
        gpus -= seats[i].gpus;
    }
    for (unsigned i = 0; i < n && fabs(gpus) < EPSILON; i++)
        take(seating, seats[i]);
    return fabs(gpus) < EPSILON;
}

static void seat_job(Seating *seating, unsigned job, int type, double gpus)
{
    const double *free = seating->free;
    unsigned first = seating->seats->len;

    while (gpus > EPSILON) {
        int tightest = -1;
        int emptiest = -1;

        for (int host = 0; host < (int)seating->n_hosts; host++) {
            if (seating->hosts[host].type != type)
                continue;
            if (free[host] + EPSILON >= gpus && (tightest < 0 || free[host] < free[tightest]))
                tightest = host;
            if (free[host] + EPSILON >= 1 && (emptiest < 0 || free[host] > free[emptiest]))
                emptiest = host;
        }
        if (tightest < 0 && emptiest < 0) {
            give_back_from(seating, first);
            return;
        }

        SharesSeat seat = tightest >= 0
                              ? (SharesSeat){job, tightest, gpus}
                              : (SharesSeat){job, emptiest, floor(free[emptiest] + EPSILON)};
        take(seating, seat);
        gpus -= seat.gpus;
    }
}

static int compare_gangs(const void *a, const void *b, void *data)
{
    const SharesJob *jobs = data;
    double x = jobs[*(const unsigned *)a].gpus;
    double y = jobs[*(const unsigned *)b].gpus;

    return (x < y) - (x > y);
}

GArray *shares_seat(const SharesInput *input, const int *types, const SharesHost *hosts,
                    unsigned n_hosts, const GArray *before)
{
    g_autofree double *free = g_new0(double, n_hosts + 1);
    g_autofree bool *is_seated = g_new0(bool, input->n_jobs + 1);
    g_autoptr(GArray) newcomers = g_array_new(FALSE, FALSE, sizeof(unsigned));
    Seating seating = {hosts, n_hosts, free, g_array_new(FALSE, FALSE, sizeof(SharesSeat))};

    for (unsigned host = 0; host < n_hosts; host++)
        free[host] = hosts[host].gpus;
    for (unsigned first = 0, n = 0; before && first < before->len; first += n) {
        const SharesSeat *seats = &g_array_index(before, SharesSeat, first);

        for (n = 1; first + n < before->len && seats[n].job == seats->job;)
            n++;
        if (seats->job < input->n_jobs && !is_seated[seats->job])
            is_seated[seats->job] =
                keep(&seating, seats, n, types[seats->job], input->jobs[seats->job].gpus);
    }
    for (unsigned job = 0; job < input->n_jobs; job++) {
        if (types[job] != SHARES_NONE && !is_seated[job])
            g_array_append_val(newcomers, job);
    }
    g_array_sort_with_data(newcomers, compare_gangs, (void *)input->jobs);
    for (unsigned i = 0; i < newcomers->len; i++) {
        unsigned job = g_array_index(newcomers, unsigned, i);

        seat_job(&seating, job, types[job], input->jobs[job].gpus);
    }
    return seating.seats;
}
