/* A binary heap of jobs by their next event. Ties go by id, so a run is repeatable. */
#include "simulate/engine/state.h"

static bool is_earlier(const Run *a, const Run *b)
{
    return a->due_s != b->due_s ? a->due_s < b->due_s : a->job.id < b->job.id;
}

static void place(GPtrArray *heap, Run *run, unsigned index)
{
    heap->pdata[index] = run;
    run->heap_index = index;
}

static void sift(GPtrArray *heap, Run *run, unsigned index)
{
    while (index > 0 && is_earlier(run, heap->pdata[(index - 1) / 2])) {
        place(heap, heap->pdata[(index - 1) / 2], index);
        index = (index - 1) / 2;
    }
    for (unsigned child; (child = 2 * index + 1) < heap->len; index = child) {
        child += child + 1 < heap->len && is_earlier(heap->pdata[child + 1], heap->pdata[child]);
        if (!is_earlier(heap->pdata[child], run))
            break;
        place(heap, heap->pdata[child], index);
    }
    place(heap, run, index);
}

void heap_put(GPtrArray *heap, Run *run, double due_s)
{
    run->due_s = due_s;
    if (run->heap_index == HEAP_NOWHERE) {
        run->heap_index = heap->len;
        g_ptr_array_add(heap, run);
    }
    sift(heap, run, run->heap_index);
}

void heap_remove(GPtrArray *heap, Run *run)
{
    Run *last = g_ptr_array_remove_index_fast(heap, heap->len - 1);

    if (last != run)
        sift(heap, last, run->heap_index);
    run->heap_index = HEAP_NOWHERE;
}
