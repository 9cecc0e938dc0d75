/* Asking NVML how much GPU memory this process holds. */
#pragma once

#include <stdint.h>

/* Returns 0 where NVML cannot say: it is missing, or lists the pids of another namespace. */
uint64_t measure_own_memory(int device);
