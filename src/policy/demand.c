/* Which GPUs suit a job at all, whatever runs on them. */
#include "policy/placement.h"

#include <string.h>

#define GIB_MASK ((UINT64_C(1) << 30) - 1)

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);

    while (*list) {
        size_t entry_length = strcspn(list, ",");

        if (entry_length == length && strncmp(list, name, length) == 0)
            return true;
        list += entry_length + (list[entry_length] == ',');
    }
    return false;
}

bool demand_equal(const Demand *a, const Demand *b)
{
    return a->n_gpus == b->n_gpus && a->is_elastic == b->is_elastic &&
           a->mem_bytes == b->mem_bytes && a->mem_fraction == b->mem_fraction &&
           a->min_total_bytes == b->min_total_bytes &&
           (a->types && b->types ? strcmp(a->types, b->types) == 0 : a->types == b->types);
}

Obstacle demand_obstacle_on(const Demand *demand, const PlacementGpu *gpu)
{
    /* A card sold as 80 GB reports a little less. */
    uint64_t nominal_bytes = (gpu->total_bytes + GIB_MASK) & ~GIB_MASK;

    if (demand->types && !is_listed(demand->types, gpu->type) &&
        !is_listed(demand->types, gpu->model))
        return OBSTACLE_TYPE;
    if (nominal_bytes < demand->min_total_bytes)
        return OBSTACLE_CARD_SIZE;
    if (demand_is_whole(demand))
        return OBSTACLE_NONE;
    if (gpu->is_unshareable)
        return OBSTACLE_UNSHAREABLE;

    uint64_t cap_bytes = demand_cap_bytes(demand, gpu);
    if (cap_bytes < PLACEMENT_CONTEXT_BYTES)
        return OBSTACLE_CAP_TOO_SMALL;
    return cap_bytes > gpu->usable_bytes ? OBSTACLE_CAP_TOO_LARGE : OBSTACLE_NONE;
}

static unsigned count_suitable(const Demand *demand, const PlacementGpu *gpus, unsigned n_gpus,
                               const char *type)
{
    unsigned count = 0;

    for (unsigned i = 0; i < n_gpus; i++) {
        count += strcmp(gpus[i].type, type) == 0 &&
                 demand_obstacle_on(demand, &gpus[i]) == OBSTACLE_NONE;
    }
    return count;
}

Obstacle demand_obstacle(const Demand *demand, const PlacementGpu *gpus, unsigned n_gpus)
{
    /* The GPU that passes the most tests tells best what to change. */
    Obstacle nearest = OBSTACLE_TYPE;

    if (demand->n_gpus == 0)
        return OBSTACLE_NONE;
    for (unsigned i = 0; i < n_gpus; i++) {
        Obstacle obstacle = demand_obstacle_on(demand, &gpus[i]);

        if (obstacle == OBSTACLE_NONE) {
            if (count_suitable(demand, gpus, n_gpus, gpus[i].type) >= demand->n_gpus)
                return OBSTACLE_NONE;
            obstacle = OBSTACLE_COUNT;
        }
        if (obstacle > nearest)
            nearest = obstacle;
    }
    return nearest;
}
