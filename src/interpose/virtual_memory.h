/* What is known of the memory that the program has mapped by virtual memory management. */
#pragma once

#include "gpu/cuda_abi.h"

/* Returns the device whose memory is mapped at @address, or NO_DEVICE. */
int virtual_memory_device(CUdeviceptr address);
