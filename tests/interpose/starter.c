/* A library that starts CUDA from its own code. */
#include "gpu/cuda_abi.h"

__attribute__((visibility("default"))) CUresult start(void);

CUresult start(void)
{
    /* Not a tail call: the return address must lie in this library. */
    volatile CUresult result = cuInit(0);

    return result;
}
