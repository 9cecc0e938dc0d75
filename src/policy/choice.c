/*
 * Picks a job's GPUs by their scores. A gang grows from each GPU in turn, always by the one that
 * scores best given its links to those already taken, and the gang with the best sum wins.
 */
#include "policy/pass.h"

typedef struct {
    GpuSet gpus;
    Score sum;
} Pick;

GpuSet choice_in_numbers(const Pass *pass, GpuSet set, Gang gang)
{
    GpuSet enough = 0;

    while (set) {
        GpuSet of_type = set & pass->books[first_of(set)].same_type;
        unsigned n_new = MIN(size_of(of_type & ~gang.own), gang.n_new);

        if (size_of(of_type & gang.own) + n_new >= gang.count)
            enough |= of_type;
        set &= ~of_type;
    }
    return enough;
}

static bool is_better(const Score *a, const Score *b)
{
    for (int i = 0; i < N_RANKS; i++) {
        if (a->ranks[i] != b->ranks[i])
            return a->ranks[i] < b->ranks[i];
    }
    return false;
}

static GpuSet allowed_next(GpuSet set, Gang gang, GpuSet taken)
{
    return set & ~taken & (size_of(taken & ~gang.own) < gang.n_new ? set : gang.own);
}

static unsigned best_of(GpuSet set, const Score *scores)
{
    unsigned best = first_of(set);

    FOR_EACH_GPU (i, set) {
        if (is_better(&scores[i], &scores[best]))
            best = (unsigned)i;
    }
    return best;
}

/* @set is of one type, and has enough for @gang. */
static Pick grow(const Snapshot *snapshot, GpuSet set, Gang gang, const Score *given, unsigned seed)
{
    Score scores[PLACEMENT_MAX_GPUS];
    Pick pick = {0};

    FOR_EACH_GPU (i, set)
        scores[i] = given[i];
    for (unsigned gpu = seed;; gpu = best_of(allowed_next(set, gang, pick.gpus), scores)) {
        pick.gpus |= only(gpu);
        for (int rank = 0; rank < N_RANKS; rank++)
            pick.sum.ranks[rank] += scores[gpu].ranks[rank];
        if (size_of(pick.gpus) == gang.count)
            return pick;
        FOR_EACH_GPU (i, snapshot->links ? set : 0)
            scores[i].ranks[RANK_LINKS] -= snapshot->links[gpu][i];
    }
}

GpuSet choice_best(const Pass *pass, GpuSet set, Gang gang, const Score *scores)
{
    Pick best = {0};

    set = choice_in_numbers(pass, set, gang);
    if (gang.count == 1 && set)
        return only(best_of(allowed_next(set, gang, 0), scores));
    FOR_EACH_GPU (seed, gang.count > 0 ? allowed_next(set, gang, 0) : 0) {
        GpuSet of_type = set & pass->books[seed].same_type;
        Pick pick = grow(pass->snapshot, of_type, gang, scores, (unsigned)seed);

        if (!best.gpus || is_better(&pick.sum, &best.sum))
            best = pick;
    }
    return best.gpus;
}
