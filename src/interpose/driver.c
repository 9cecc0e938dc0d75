/*
 * Binding the driver. No lock is taken, since this runs inside other libraries' constructors:
 * threads that race write the same values.
 */
#include "interpose/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>

Driver driver;

static const char *const sonames[] = {
    [LIBRARY_CUDA] = "libcuda.so.1",
    [LIBRARY_NVML] = "libnvidia-ml.so.1",
};

static void *_Atomic handles[2]; /* set once a library is bound */

Dlsym *driver_dlsym(void)
{
    static Dlsym *_Atomic next;

    if (!next)
        next = (Dlsym *)dlvsym(RTLD_NEXT, "dlsym", GLIBC_BASE_VERSION);
    return next;
}

static bool bind_library(Library library, int flags)
{
    if (handles[library])
        return true;

    /* The handle is never closed, so the pointers stay good. */
    void *handle = dlopen(sonames[library], RTLD_LAZY | flags);
    Dlsym *find = driver_dlsym();

#define BIND(name) driver.name = (__typeof__(name) *)find(handle, #name);
    if (handle && library == LIBRARY_CUDA) {
        WRAPPED_CUDA_ENTRIES(BIND)
        CALLED_CUDA_ENTRIES(BIND)
    } else if (handle) {
        WRAPPED_NVML_ENTRIES(BIND)
        CALLED_NVML_ENTRIES(BIND)
    }
    /* Programs judge their own lookups by dlerror(), so leave nothing in it. */
    dlerror();
    if (handle)
        handles[library] = handle;
    return handle != NULL;
}

bool driver_bind(Library library)
{
    return bind_library(library, RTLD_NOLOAD);
}

void *driver_find(Library library, const char *name)
{
    void *found = handles[library] ? driver_dlsym()(handles[library], name) : NULL;

    dlerror();
    return found;
}

bool driver_load(Library library)
{
    return bind_library(library, 0);
}
