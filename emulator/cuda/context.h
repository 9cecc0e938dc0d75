/* Contexts. One is never freed, only made inactive, so a pointer to it is always safe to read. */
#pragma once

#include "cuda/driver.h"
#include "machine/channel.h"

#define N_LIMITS (CU_LIMIT_MALLOC_HEAP_SIZE + 1)

typedef struct Stream Stream;
typedef struct Block Block;

struct Context {
    CUcontext handle;
    Device *device;
    bool active;
    Context *next_active;
    unsigned flags;
    unsigned n_retains; /* of a primary context */
    CUresult fault;     /* once set, all further work fails with it */
    size_t limits[N_LIMITS];
    uint64_t own_bytes; /* its fixed cost and what its limits add */

    Stream *streams;
    Stream *legacy_stream;
    Block *shared_blocks;

    /* The engine's. */
    unsigned n_queued;
    uint64_t updated_in_pass;
    Channel *channel;
};

/* These give a context that is active and has not faulted. */
CUresult context_current(Context **context);
CUresult context_find(CUcontext handle, Context **context);

void context_reset_limits(Context *context);
void context_end_peer_access(const Context *context);

/* Returns the first active context, or NULL. */
Context *contexts_active(void);
