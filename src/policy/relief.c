/*
 * DCUDA's balancing: from a crowded GPU to one with time to spare.
 *
 * The slowdowns d * (L - d) of a GPU's jobs add up to L^2 less a constant. So to shift a load of x
 * from a GPU of load A to one of load B gains
 *
 *     rate = 2 x (A - x - B) / max(A, 1)
 *
 * seconds of running time in each second; the divisor turns time per work into work per time. Every
 * move lowers the sum of the squared loads, so under steady load the moves come to an end. Memory
 * weighs twice: the job must fit, if need be by a swap, and what it holds sets the cost.
 */
#include "policy/balance_parts.h"

/* Well above what gathering leaves, so that neither undoes the other. */
#define CROWDED_SLOWDOWN 0.08
/* Smaller differences may be errors of measurement. */
#define LEAST_MARGIN 0.12
#define LEAST_RATE 0.05
/* Exchanges are compared by what they gain in this time and in that for which one was wanted. */
#define OUTLOOK_S 30.0

typedef struct {
    Exchange exchange;
    double rate;
    double gain_s;
} Offer;

static bool is_crowded(const Site *site)
{
    return site->n_seats > 1 &&
           (site->load >= SATURATED_LOAD || site_slowdown(site, site->load) >= CROWDED_SLOWDOWN);
}

static void weigh(const Pool *pool, const Exchange *exchange, Offer *best)
{
    const Site *from = exchange->from;
    double shift = exchange_load(exchange), margin = from->load - shift - exchange->to->load;
    double rate = 2 * shift * margin / MAX(from->load, 1);

    if (margin < LEAST_MARGIN || rate < LEAST_RATE)
        return;

    double cost_s = exchange_cost_s(exchange), lifetime_s = exchange_lifetime_s(exchange);
    double wanted_s = fmax(pool->now_s - from->spells->crowded_since_s, 0);
    double gain_s = rate * MIN(lifetime_s, OUTLOOK_S + wanted_s) - cost_s;
    if (rate * lifetime_s > cost_s && gain_s > best->gain_s && exchange_is_allowed(pool, exchange))
        *best = (Offer){*exchange, rate, gain_s};
}

/* Returns whether a job leaves @from. @targets are by rising load. */
static bool relieve(const Pool *pool, Site *from, Site *const *targets, unsigned n_targets)
{
    Offer best = {.gain_s = -INFINITY};

    for (unsigned i = 0; i < MIN(n_targets, MAX_PARTNERS); i++) {
        if (targets[i]->is_in_flux || targets[i]->load >= from->load)
            continue;
        for (Exchange exchange = {.from = from, .to = targets[i]}; exchange_next(&exchange);)
            weigh(pool, &exchange, &best);
    }
    if (!best.exchange.goes) {
        from->spells->crowded_since_s = NAN;
        return false;
    }
    if (!exchange_pays(pool, &best.exchange, best.rate, &from->spells->crowded_since_s))
        return false;
    exchange_make(pool, &best.exchange, CAUSE_OVERLOAD);
    return true;
}

/* Drops the targets that were just used from the head of the list. Returns how many those were. */
static unsigned drop_used(Site **targets, unsigned n_targets)
{
    unsigned kept = MIN(n_targets, MAX_PARTNERS);

    for (unsigned i = kept; i-- > 0;) {
        if (!targets[i]->is_in_flux)
            targets[--kept] = targets[i];
    }
    return kept;
}

void relief_decide(Pool *pool)
{
    g_autofree Site **targets = g_new(Site *, pool->n_sites);
    unsigned n_targets = 0, n_used = 0;

    for (unsigned i = 0; i < pool->n_sites; i++)
        pool->sites[i].key = pool->sites[i].load;
    balance_sort(pool);
    for (unsigned i = 0; i < pool->n_sites; i++) {
        Site *site = &pool->sites[i];

        if (!site->is_closed && !site->is_in_flux && site->load < SATURATED_LOAD)
            targets[n_targets++] = site;
    }
    for (unsigned i = pool->n_sites; i-- > 0;) {
        Site *from = &pool->sites[i];

        if (!is_crowded(from))
            from->spells->crowded_since_s = NAN;
        else if (!from->is_in_flux && relieve(pool, from, targets + n_used, n_targets - n_used))
            n_used += drop_used(targets + n_used, n_targets - n_used);
    }
}
