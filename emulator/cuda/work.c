/* Reference counting: graphs share work with queues, and events share operations with them. */
#include <stdlib.h>

#include "cuda/engine.h"

void *work_new(WorkKind kind, size_t bytes)
{
    Work *work = calloc(1, bytes);

    if (work)
        *work = (Work){.kind = kind, .n_refs = 1};
    return work;
}

Work *work_ref(Work *work)
{
    if (work)
        work->n_refs++;
    return work;
}

void work_unref(Work *work)
{
    if (!work || --work->n_refs > 0)
        return;
    if (work->release)
        work->release(work);
    free(work);
}

Op *op_ref(Op *op)
{
    if (op)
        op->n_refs++;
    return op;
}

void op_unref(Op *op)
{
    if (op && --op->n_refs == 0)
        free(op);
}
