/* Memory for graphs with allocation nodes. The driver takes it when one is launched or uploaded. */
#pragma once

#include "gpu/cuda_abi.h"
#include "page/layout.h"

/* What a graph needs on each device, or what was charged for it. */
typedef struct {
    uint64_t bytes[PAGE_MAX_DEVICES];
} GraphBytes;

/* How many instantiated graphs allocate. Most programs have none. */
extern __attribute__((visibility("hidden"))) _Atomic unsigned graphs_n_allocating;

/* Charges what @graph may take when it runs in @stream. On success, call graphs_settle() next. */
CUresult graphs_charge(CUgraphExec graph, CUstream stream, GraphBytes *charged);

/* Replaces what was charged by what the driver took. Returns @result, which is the driver's. */
CUresult graphs_settle(CUgraphExec graph, const GraphBytes *charged, CUresult result);
