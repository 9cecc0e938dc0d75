/* How much of a card an allocation takes. Pure. Results saturate far above any card's size. */
#pragma once

#include "gpu/cuda_abi.h"

/* The driver gives large allocations whole pages, and packs small ones into shared pages. */
#define SIZE_PAGE_BYTES (UINT64_C(2) << 20)
#define SIZE_MAX_PACKED_BYTES (SIZE_PAGE_BYTES / 2)

uint64_t size_of_allocation(uint64_t bytes);

uint64_t size_of_rows(uint64_t row_bytes, uint64_t n_rows);

/* A lower bound, since the driver's padding is not documented. NVML shows the rest. */
uint64_t size_of_array(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned n_levels);
