/*
 * A set of GPUs, by their numbers in a snapshot. It is a value: a zeroed one is empty.
 *
 * Its width is fixed when the policy is compiled. The daemon's is one word; the simulator compiles
 * the same source wider, for whole clusters.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifndef PLACEMENT_MAX_GPUS
#define PLACEMENT_MAX_GPUS 64
#endif
#define GPU_SET_WORDS (PLACEMENT_MAX_GPUS / 64)

typedef struct {
    uint64_t words[GPU_SET_WORDS];
} GpuSet;

#define GPU_SET_NONE ((GpuSet){{0}})

typedef struct {
    GpuSet left;
    unsigned word;
    bool goes_on;
} GpuWalk;

/* Takes the next GPU off @walk. Returns PLACEMENT_MAX_GPUS, and ends the walk, if none is left. */
static inline unsigned gpu_walk_next(GpuWalk *walk)
{
    for (; walk->word < GPU_SET_WORDS; walk->word++) {
        uint64_t bits = walk->left.words[walk->word];

        if (bits) {
            walk->left.words[walk->word] = bits & (bits - 1);
            return walk->word * 64 + (unsigned)__builtin_ctzll(bits);
        }
    }
    return PLACEMENT_MAX_GPUS;
}

/* Loops over a copy of @set, with the GPU's number in @gpu. It may be left by break. */
#define FOR_EACH_GPU(gpu, set)                                                                     \
    for (GpuWalk walk_##gpu = {(set), 0, true}; walk_##gpu.goes_on; walk_##gpu.goes_on = false)    \
        for (unsigned(gpu); ((gpu) = gpu_walk_next(&walk_##gpu)) < PLACEMENT_MAX_GPUS;)

static inline void gpu_set_add(GpuSet *set, unsigned gpu)
{
    set->words[gpu / 64] |= UINT64_C(1) << gpu % 64;
}

static inline void gpu_set_remove(GpuSet *set, unsigned gpu)
{
    set->words[gpu / 64] &= ~(UINT64_C(1) << gpu % 64);
}

static inline bool gpu_set_has(const GpuSet *set, unsigned gpu)
{
    return set->words[gpu / 64] >> gpu % 64 & 1;
}

static inline GpuSet gpu_set_of(unsigned gpu)
{
    GpuSet set = GPU_SET_NONE;

    gpu_set_add(&set, gpu);
    return set;
}

/* Returns the GPUs from 0 to @n_gpus - 1. */
static inline GpuSet gpu_set_all(unsigned n_gpus)
{
    GpuSet set = GPU_SET_NONE;

    for (unsigned i = 0; i < GPU_SET_WORDS && 64 * i < n_gpus; i++)
        set.words[i] = n_gpus - 64 * i >= 64 ? UINT64_MAX : (UINT64_C(1) << n_gpus % 64) - 1;
    return set;
}

static inline GpuSet gpu_set_and(GpuSet a, GpuSet b)
{
    for (unsigned i = 0; i < GPU_SET_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}

static inline GpuSet gpu_set_or(GpuSet a, GpuSet b)
{
    for (unsigned i = 0; i < GPU_SET_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline GpuSet gpu_set_without(GpuSet a, GpuSet b)
{
    for (unsigned i = 0; i < GPU_SET_WORDS; i++)
        a.words[i] &= ~b.words[i];
    return a;
}

static inline bool gpu_set_is_empty(GpuSet set)
{
    uint64_t any = 0;

    for (unsigned i = 0; i < GPU_SET_WORDS; i++)
        any |= set.words[i];
    return !any;
}

static inline bool gpu_set_equal(GpuSet a, GpuSet b)
{
    uint64_t differences = 0;

    for (unsigned i = 0; i < GPU_SET_WORDS; i++)
        differences |= a.words[i] ^ b.words[i];
    return !differences;
}

static inline bool gpu_set_overlaps(GpuSet a, GpuSet b)
{
    return !gpu_set_is_empty(gpu_set_and(a, b));
}

static inline bool gpu_set_is_within(GpuSet part, GpuSet whole)
{
    return gpu_set_is_empty(gpu_set_without(part, whole));
}

static inline unsigned gpu_set_size(GpuSet set)
{
    unsigned size = 0;

    for (unsigned i = 0; i < GPU_SET_WORDS; i++) {
        if (set.words[i])
            size += (unsigned)__builtin_popcountll(set.words[i]);
    }
    return size;
}

/* Returns the lowest number in @set, which is not empty. */
static inline unsigned gpu_set_first(GpuSet set)
{
    unsigned word = 0;

    while (word + 1 < GPU_SET_WORDS && !set.words[word])
        word++;
    return word * 64 + (unsigned)__builtin_ctzll(set.words[word]);
}
