/* Water-filling: in the order of want / weight, each takes the least of its want and its part. */
#include "policy/division.h"

#include <glib.h>
#include <stdlib.h>

static int by_user_and_thirst(const void *a, const void *b)
{
    const Stake *first = a, *second = b;
    double difference = first->want / first->weight - second->want / second->weight;

    if (first->user != second->user)
        return first->user < second->user ? -1 : 1;
    return (difference > 0) - (difference < 0);
}

/* @stakes are in order. */
static void fill(const Stake *stakes, size_t n_stakes, double capacity)
{
    double weight = 0;

    for (size_t i = 0; i < n_stakes; i++)
        weight += stakes[i].weight;
    for (size_t i = 0; i < n_stakes; i++) {
        double part = capacity * stakes[i].weight / MAX(weight, stakes[i].weight);

        *stakes[i].share = MIN(stakes[i].want, part);
        capacity -= *stakes[i].share;
        weight -= stakes[i].weight;
    }
}

void division_share_out(Stake *stakes, size_t n_stakes, double capacity)
{
    double want = 0;

    for (size_t i = 0; i < n_stakes; i++)
        want += *stakes[i].share = stakes[i].want;
    if (n_stakes == 0 || want <= capacity)
        return;

    g_autofree Stake *users = g_new(Stake, n_stakes);
    g_autofree double *shares = g_new0(double, n_stakes); /* at each user's first stake */
    size_t n_users = 0;

    qsort(stakes, n_stakes, sizeof *stakes, by_user_and_thirst);
    for (size_t i = 0; i < n_stakes; i++) {
        if (i == 0 || stakes[i].user != stakes[i - 1].user)
            users[n_users++] = (Stake){.weight = stakes[i].user_weight, .share = &shares[i]};
        users[n_users - 1].want += stakes[i].want;
    }
    qsort(users, n_users, sizeof *users, by_user_and_thirst);
    fill(users, n_users, capacity);
    for (size_t first = 0, end = 0; first < n_stakes; first = end) {
        while (end < n_stakes && stakes[end].user == stakes[first].user)
            end++;
        fill(stakes + first, end - first, shares[first]);
    }
}
