/* One GPU's part of the load: its context, its stream and the batches in flight on it. */
#pragma once

#include "options.h"
#include "support.h"

/* What was seen of a GPU's memory. */
typedef struct {
    size_t total_bytes;  /* the card's size, as CUDA shows it */
    size_t filled_bytes; /* with --fill, what was obtained before the refusal */
    CUresult refusal;
} MemoryReport;

typedef struct {
    const Options *options;
    unsigned gpu;
    uint64_t kernel_ns; /* on this GPU */
    CUcontext context;
    CUstream stream;
    CUfunction spin_ns;
    CUfunction meet_peer;
    CUgraphExec graph;
    CUdeviceptr arrivals; /* a word for each GPU: how many collectives it has reached */
    CUevent finished[MAX_QUEUE];
    MemoryReport memory;
} Lane;

/* Sets up the visible GPU @gpu, and leaves its context current. */
void lane_open(Lane *lane, const Options *options, unsigned gpu);

/* Lets the lane's collectives reach @arrivals, which is registered host memory. */
void lane_join(Lane *lane, uint32_t *arrivals);

/* Launches batch number @batch. At most `queue` batches may be launched and not waited for. */
void lane_launch(const Lane *lane, uint64_t batch);

/* Returns once batch number @batch has finished. */
void lane_wait(const Lane *lane, uint64_t batch);
