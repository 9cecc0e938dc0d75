/* Peer access. Kernels reach all of the process's memory anyway, so only checkpoints notice it. */
#include <stdlib.h>

#include "cuda/checkpoint.h"
#include "cuda/context.h"

typedef struct Grant Grant;

struct Grant {
    Grant *next;
    const Context *context, *peer;
};

static Grant *grants;

/* Returns the link to the grant, or to NULL. */
static Grant **find_grant(const Context *context, const Context *peer)
{
    Grant **link = &grants;

    while (*link && ((*link)->context != context || (*link)->peer != peer))
        link = &(*link)->next;
    return link;
}

static void drop_grant(Grant **link)
{
    Grant *grant = *link;

    *link = grant->next;
    free(grant);
    hazard_count(HAZARD_PEER_ACCESS, -1);
}

void context_end_peer_access(const Context *context)
{
    for (Grant **link = &grants; *link;) {
        if ((*link)->context == context || (*link)->peer == context)
            drop_grant(link);
        else
            link = &(*link)->next;
    }
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags)
{
    Context *context, *peer;

    ENTER();
    TRY(context_current(&context));
    TRY(context_find(handle, &peer));
    REQUIRE(peer->device != context->device && peer->device->model == context->device->model,
            PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!*find_grant(context, peer), PEER_ACCESS_ALREADY_ENABLED);

    Grant *grant = malloc(sizeof *grant);

    REQUIRE(grant, OUT_OF_MEMORY);
    *grant = (Grant){grants, context, peer};
    grants = grant;
    hazard_count(HAZARD_PEER_ACCESS, 1);
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext handle)
{
    Context *context, *peer;

    ENTER();
    TRY(context_current(&context));
    TRY(context_find(handle, &peer));

    Grant **link = find_grant(context, peer);

    REQUIRE(*link, PEER_ACCESS_NOT_ENABLED);
    drop_grant(link);
    return CUDA_SUCCESS;
}
