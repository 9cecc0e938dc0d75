/* Error checks, GPU set-up, random numbers and option values for the examples. */
#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *result_name(CUresult result)
{
    const char *name = NULL;

    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

void must_succeed(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s: %.*s failed: %s\n", program_invocation_short_name, (int)strcspn(call, "("),
            call, result_name(result));
    exit(1);
}

CUcontext gpu_open(unsigned index)
{
    CUdevice device;
    CUcontext context;

    MUST(cuInit(0));
    MUST(cuDeviceGet(&device, (int)index));
    MUST(cuDevicePrimaryCtxRetain(&context, device));
    MUST(cuCtxSetCurrent(context));
    return context;
}

void gpu_hold(uint64_t mib)
{
    CUdeviceptr held;

    if (mib > 0)
        MUST(cuMemAlloc_v2(&held, mib * MIB));
}

float draw(uint64_t *random)
{
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (float)(*random >> 40) / (1 << 23) - 1;
}

uint64_t checksum(const void *data, size_t n_bytes)
{
    const unsigned char *bytes = data;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < n_bytes; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

double option_number(const struct argp_state *state, const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || *end != '\0' || !(value >= least && value <= most))
        argp_error(state, "'%s' is not a number from %g to %g", text, least, most);
    return value;
}

uint64_t option_count(const struct argp_state *state, const char *text, double least, double most)
{
    double value = option_number(state, text, least, most);

    if (value != (double)(uint64_t)value)
        argp_error(state, "'%s' is not a whole number", text);
    return (uint64_t)value;
}
