/*
 * Preloaded in front of everything, this prints each function that NVIDIA's runtime is given: it
 * stands in for cuGetProcAddress_v2, which is the one name that the runtime asks dlsym for.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "gpu/cuda_abi.h"

static __typeof__(cuGetProcAddress_v2) *next_lookup;

static CUresult spy_on_lookup(const char *name, void **function, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *status)
{
    CUresult result = next_lookup(name, function, version, flags, status);
    Dl_info info = {.dli_fname = "-", .dli_sname = "-"};

    if (result == CUDA_SUCCESS && *function)
        dladdr(*function, &info);
    printf("v2:%s@%d/%d rc=%d %s %s\n", name, version, (int)flags, result, basename(info.dli_fname),
           info.dli_sname);
    if (result == CUDA_SUCCESS && *function == (void *)next_lookup)
        *function = (void *)spy_on_lookup;
    return result;
}

void *dlsym(void *handle, const char *name)
{
    /* An unversioned definition, such as the interposer's, is not found by dlvsym. */
    void *(*libc_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", GLIBC_BASE_VERSION);
    void *(*next_dlsym)(void *, const char *) = libc_dlsym(RTLD_NEXT, "dlsym");
    void *found = next_dlsym(handle, name);

    if (!found || strcmp(name, "cuGetProcAddress_v2") != 0)
        return found;
    next_lookup = found;
    return spy_on_lookup;
}
