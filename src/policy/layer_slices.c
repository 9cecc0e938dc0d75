/* Granting slices of layers. The header has the formulas. */
#include "policy/layer_slices.h"

#include <stddef.h>

/* The slice that runs, and the one behind it. */
#define MAX_SLICES_ON_GPU 2
/* A slice that took longer than this and than several times its plan was suspended meanwhile. */
#define MAX_BELIEVED_NS NS_PER_S
#define MAX_OVERRUN 4

typedef struct {
    unsigned n_slices;
    int64_t free_ns;
    const LayerModel *holder; /* of the slice that ends last */
    bool is_claimed;          /* by a model that came earlier in this pass */
} GpuQueue;

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static void end_slice(LayerModel *model, int64_t used_ns)
{
    if (model->state != MODEL_RUNNING)
        return;
    used_ns = min_ns(max_ns(used_ns, 0), max_ns(MAX_BELIEVED_NS, MAX_OVERRUN * model->planned_ns));
    model->vruntime_ns += (double)used_ns / model->weight;
    model->carry_ns =
        max_ns(-LAYERS_PERIOD_NS, min_ns(model->budget_ns - used_ns, LAYERS_PERIOD_NS));
}

static LayerModel **link_to(LayerSlices *slices, const LayerModel *model)
{
    LayerModel **link = &slices->active;

    while (*link && *link != model)
        link = &(*link)->next;
    return link;
}

void layers_ask(LayerSlices *slices, LayerModel *model, int64_t used_ns)
{
    if (model->state == MODEL_RESTING) {
        model->vruntime_ns = larger(model->vruntime_ns, slices->virtual_now_ns);
        model->next = NULL;
        *link_to(slices, model) = model;
    }
    end_slice(model, used_ns);
    model->state = MODEL_WAITING;
}

void layers_rest(LayerSlices *slices, LayerModel *model, int64_t used_ns)
{
    end_slice(model, used_ns);
    if (model->state != MODEL_RESTING)
        *link_to(slices, model) = model->next;
    model->carry_ns = min_ns(model->carry_ns, 0);
    model->state = MODEL_RESTING;
}

bool layers_take(LayerModel *model, int64_t layer_ns)
{
    if (model->state != MODEL_RUNNING)
        return false;
    model->is_full |= model->has_layer && model->planned_ns + layer_ns > model->budget_ns;
    if (model->is_full)
        return false;
    model->has_layer = true;
    model->planned_ns += layer_ns;
    return true;
}

static int64_t end_ns(const LayerModel *model)
{
    return model->start_ns +
           (model->is_full ? model->planned_ns : max_ns(model->planned_ns, model->budget_ns));
}

/* A slice that is overdue goes on counting, so a model that hangs does not keep its GPU. */
static bool stays_behind(const LayerModel *holder, const LayerModel *waiter, int64_t now_ns)
{
    int64_t used_ns = max_ns(end_ns(holder), now_ns) - holder->start_ns;

    return holder->vruntime_ns + (double)used_ns / holder->weight < waiter->vruntime_ns;
}

/* Returns the first waiting model, in the order of vruntime and then of the list, after @last. */
static LayerModel *next_waiter(const LayerSlices *slices, const LayerModel *last, double last_ns)
{
    LayerModel *first = NULL;
    bool is_past_last = false;

    for (LayerModel *model = slices->active; model; model = model->next) {
        bool is_later = !last || model->vruntime_ns > last_ns ||
                        (model->vruntime_ns == last_ns && is_past_last);

        if (model->state == MODEL_WAITING && is_later &&
            (!first || model->vruntime_ns < first->vruntime_ns))
            first = model;
        is_past_last |= model == last;
    }
    return first;
}

static GpuQueue *choose_gpu(const LayerSlices *slices, GpuQueue *queues, const LayerModel *model,
                            int64_t now_ns)
{
    GpuQueue *best = NULL;
    int64_t best_ns = INT64_MAX;

    /* From its own GPU on, so that it stays if nothing is gained. */
    for (unsigned step = 0; step < slices->n_gpus; step++) {
        unsigned gpu = (model->gpu + step) % slices->n_gpus;
        GpuQueue *queue = &queues[gpu];
        /* A slice that is overdue may go on for as long again. */
        int64_t wait_ns =
            queue->holder ? max_ns(queue->free_ns - now_ns, now_ns - queue->free_ns) : 0;
        int64_t cost_ns = wait_ns + (gpu == model->gpu ? 0 : model->move_ns);

        if (queue->is_claimed || queue->n_slices >= MAX_SLICES_ON_GPU || cost_ns >= best_ns ||
            (queue->holder && stays_behind(queue->holder, model, now_ns)))
            continue;
        best = queue;
        best_ns = cost_ns;
    }
    return best;
}

static void grant(LayerSlices *slices, LayerModel *model, unsigned gpu, double total_weight,
                  int64_t start_ns)
{
    int64_t slice_ns = (int64_t)(LAYERS_PERIOD_NS * slices->n_gpus * model->weight / total_weight);

    slice_ns = max_ns(LAYERS_MIN_SLICE_NS, min_ns(slice_ns, LAYERS_PERIOD_NS));
    slices->virtual_now_ns = larger(slices->virtual_now_ns, model->vruntime_ns);
    model->vruntime_ns =
        larger(model->vruntime_ns, slices->virtual_now_ns - LAYERS_MAX_OWED_NS / model->weight);
    model->state = MODEL_RUNNING;
    model->gpu = gpu;
    model->start_ns = start_ns;
    model->budget_ns = max_ns(slice_ns + model->carry_ns, 0);
    model->planned_ns = 0;
    model->has_layer = model->is_full = false;
}

int64_t layers_decide(LayerSlices *slices, int64_t now_ns)
{
    GpuQueue queues[LAYERS_MAX_GPUS] = {0};
    double total_weight = 0, last_ns = 0;
    int64_t due_ns = INT64_MAX;

    for (const LayerModel *model = slices->active; model; model = model->next) {
        total_weight += model->weight;
        if (model->state != MODEL_RUNNING)
            continue;

        GpuQueue *queue = &queues[model->gpu];

        if (queue->n_slices++ == 0 || end_ns(model) > queue->free_ns) {
            queue->free_ns = end_ns(model);
            queue->holder = model;
        }
    }
    for (LayerModel *model = NULL; (model = next_waiter(slices, model, last_ns));) {
        GpuQueue *queue = choose_gpu(slices, queues, model, now_ns);

        if (!queue)
            return min_ns(due_ns, now_ns + LAYERS_PERIOD_NS);
        last_ns = model->vruntime_ns;
        queue->is_claimed = true;
        if (queue->holder && queue->free_ns - LAYERS_LEAD_NS > now_ns)
            due_ns = min_ns(due_ns, queue->free_ns - LAYERS_LEAD_NS);
        else
            grant(slices, model, (unsigned)(queue - queues), total_weight,
                  queue->holder ? max_ns(queue->free_ns, now_ns) : now_ns);
    }
    return due_ns;
}
