/* Loading libcuda, and the one place that puts its errors into words. */
#include "gpu/libcuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *library;

CUresult libcuda_open(const char *mask)
{
    if (mask)
        g_setenv("CUDA_VISIBLE_DEVICES", mask, TRUE);
    else
        g_unsetenv("CUDA_VISIBLE_DEVICES");
    library = dlopen("libcuda.so.1", RTLD_NOW);
    return library ? CUDA(cuInit, 0) : CUDA_ERROR_FILE_NOT_FOUND;
}

void *libcuda_find(const char *name)
{
    return library ? dlsym(library, name) : NULL;
}

CUresult libcuda_read_uuid(CUdevice device, CUuuid *uuid, char text[LIBCUDA_UUID_SIZE])
{
    CUresult result = CUDA(cuDeviceGetUuid_v2, uuid, device);
    char *end = stpcpy(text, "GPU");

    for (int i = 0; result == CUDA_SUCCESS && i < 16; i++) {
        const char *dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";

        end += snprintf(end, text + LIBCUDA_UUID_SIZE - end, "%s%02x", dash,
                        (unsigned char)uuid->bytes[i]);
    }
    return result;
}

static const char *meaning_of(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_FILE_NOT_FOUND:
        return "libcuda.so.1 cannot be loaded";
    case LIBCUDA_TOO_OLD:
        return "the driver lacks the call; checkpoints need version 570";
    case CUDA_ERROR_NOT_SUPPORTED:
        return "the driver does not support it";
    case CUDA_ERROR_NOT_READY:
        return "the process did not leave its driver calls in time";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "there is not enough memory";
    case CUDA_ERROR_ILLEGAL_STATE:
        return "the process is in the wrong state for it";
    case CUDA_ERROR_INVALID_VALUE:
        return "the driver refuses the request";
    case CUDA_ERROR_NOT_PERMITTED:
        return "the daemon's user may not do that";
    default:
        return "the driver failed";
    }
}

char *libcuda_describe(CUresult result)
{
    const char *name = NULL;

    if (result == LIBCUDA_TOO_OLD || !library)
        return g_strdup(meaning_of(result));
    if (CUDA(cuGetErrorName, result, &name) != CUDA_SUCCESS)
        return g_strdup_printf("%s (error %d)", meaning_of(result), (int)result);
    return g_strdup_printf("%s (%s)", meaning_of(result), name);
}
