/*
 * Picks a job's GPUs by their scores. Where the links between GPUs are known, a gang grows from
 * each GPU in turn, always by the one that scores best given its links to those already taken, and
 * the gang with the best sum wins. Otherwise it takes the best GPUs of one type, on the fullest
 * node that has room for it, or else on the emptiest nodes.
 */
#include "policy/pass.h"

/* For a larger gang it is quicker to sort the GPUs than to look for the best again and again. */
#define SMALL_GANG 8

typedef struct {
    GpuSet gpus;
    Score sum;
} Pick;

GpuSet choice_in_numbers(const Pass *pass, GpuSet set, Gang gang)
{
    GpuSet enough = GPU_SET_NONE;

    if (gang.count <= 1 && gang.n_new >= gang.count)
        return set;
    while (!gpu_set_is_empty(set)) {
        GpuSet of_type = gpu_set_and(set, *same_type_as(pass, gpu_set_first(set)));
        unsigned n_all = gpu_set_size(of_type);
        unsigned n_own = gang.n_new < gang.count ? gpu_set_size(gpu_set_and(of_type, gang.own)) : 0;

        if (n_own + MIN(n_all - n_own, gang.n_new) >= gang.count)
            enough = gpu_set_or(enough, of_type);
        set = gpu_set_without(set, of_type);
    }
    return enough;
}

static int compare(const Score *a, const Score *b)
{
    for (int i = 0; i < N_RANKS; i++) {
        if (a->ranks[i] != b->ranks[i])
            return a->ranks[i] < b->ranks[i] ? -1 : 1;
    }
    return 0;
}

static GpuSet allowed_next(GpuSet set, const Gang *gang, GpuSet taken)
{
    set = gpu_set_without(set, taken);
    if (gpu_set_size(gpu_set_without(taken, gang->own)) < gang->n_new)
        return set;
    return gpu_set_and(set, gang->own);
}

static unsigned best_of(GpuSet set, const Score *scores)
{
    unsigned best = gpu_set_first(set);

    FOR_EACH_GPU (i, set) {
        if (compare(&scores[i], &scores[best]) < 0)
            best = i;
    }
    return best;
}

static void take(Pick *pick, unsigned gpu, const Score *scores)
{
    gpu_set_add(&pick->gpus, gpu);
    for (int rank = 0; rank < N_RANKS; rank++)
        pick->sum.ranks[rank] += scores[gpu].ranks[rank];
}

/* Here and below, @set is of one type, and has enough for @gang. */
static Pick grow(const Pass *pass, GpuSet set, const Gang *gang, unsigned seed)
{
    const uint16_t(*links)[PLACEMENT_MAX_GPUS] = pass->snapshot->links;
    Score *scores = pass->scores;
    Pick pick = {0};

    FOR_EACH_GPU (i, links ? set : GPU_SET_NONE)
        scores[i].ranks[RANK_LINKS] = 0;
    take(&pick, seed, scores);
    for (unsigned gpu = seed, n_taken = 1; n_taken < gang->count; n_taken++) {
        FOR_EACH_GPU (i, links ? set : GPU_SET_NONE)
            scores[i].ranks[RANK_LINKS] -= links[gpu][i];
        gpu = best_of(allowed_next(set, gang, pick.gpus), scores);
        take(&pick, gpu, scores);
    }
    return pick;
}

static int by_score(const void *a, const void *b, void *data)
{
    const Score *scores = data;

    return compare(&scores[*(const unsigned *)a], &scores[*(const unsigned *)b]);
}

static Pick take_in_order(const Pass *pass, GpuSet set, const Gang *gang)
{
    g_autofree unsigned *gpus = g_new(unsigned, pass->snapshot->n_gpus);
    unsigned n_gpus = 0, n_taken = 0, n_new = 0;
    Pick pick = {0};

    FOR_EACH_GPU (i, set)
        gpus[n_gpus++] = i;
    if (n_gpus > gang->count)
        g_qsort_with_data(gpus, (int)n_gpus, sizeof *gpus, by_score, pass->scores);
    for (unsigned i = 0; i < n_gpus && n_taken < gang->count; i++) {
        if (gpu_set_has(&gang->own, gpus[i]) || n_new++ < gang->n_new) {
            take(&pick, gpus[i], pass->scores);
            n_taken++;
        }
    }
    return pick;
}

static void rank_nodes(Pass *pass, GpuSet set, unsigned count)
{
    const PlacementGpu *gpus = pass->snapshot->gpus;
    int64_t n_nodes = gpus[pass->snapshot->n_gpus - 1].node + 1;

    if (n_nodes == 1)
        return;

    g_autofree unsigned *n_free = g_new0(unsigned, n_nodes);
    FOR_EACH_GPU (i, set)
        n_free[gpus[i].node]++;
    FOR_EACH_GPU (i, set) {
        int64_t n_here = n_free[gpus[i].node];
        int64_t fit = n_here >= count ? n_here : INT64_C(2) * PLACEMENT_MAX_GPUS - n_here;

        pass->scores[i].ranks[RANK_LINKS] = fit * n_nodes + gpus[i].node;
    }
}

static void keep_better(Pick *best, Pick pick)
{
    if (gpu_set_is_empty(best->gpus) || compare(&pick.sum, &best->sum) < 0)
        *best = pick;
}

GpuSet choice_best(Pass *pass, GpuSet set, Gang gang)
{
    Pick best = {0};

    set = choice_in_numbers(pass, set, gang);
    if (gang.count == 0 || gpu_set_is_empty(set))
        return GPU_SET_NONE;
    if (!pass->snapshot->links)
        rank_nodes(pass, set, gang.count);

    GpuSet seeds = allowed_next(set, &gang, GPU_SET_NONE);
    if (gang.count == 1)
        return gpu_set_of(best_of(seeds, pass->scores));
    while (!gpu_set_is_empty(seeds)) {
        unsigned seed = gpu_set_first(seeds);
        GpuSet of_type = gpu_set_and(set, *same_type_as(pass, seed));

        if (pass->snapshot->links) {
            keep_better(&best, grow(pass, of_type, &gang, seed));
            gpu_set_remove(&seeds, seed);
            continue;
        }
        seed = best_of(gpu_set_and(seeds, of_type), pass->scores);
        keep_better(&best, gang.count > SMALL_GANG ? take_in_order(pass, of_type, &gang)
                                                   : grow(pass, of_type, &gang, seed));
        seeds = gpu_set_without(seeds, of_type);
    }
    return best.gpus;
}
