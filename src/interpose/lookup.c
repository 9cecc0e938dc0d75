/*
 * Handing out wrappers to programs that look the driver's functions up at run time.
 *
 * The real lookup always decides whether a name exists. Its answer is swapped only when it is the
 * very function that a wrapper stands for, so versions and stream variants need no table here.
 */
#include <dlfcn.h>
#include <string.h>

#include "interpose/driver.h"
#include "interpose/job.h"

typedef struct {
    const char *name;
    Library library;
    void *wrapper;
    void *_Atomic const *real;
} Entry;

#define ENTRY(library, name) {#name, library, (void *)(name), (void *_Atomic const *)&driver.name},
#define CUDA_ENTRY(name) ENTRY(LIBRARY_CUDA, name)
#define NVML_ENTRY(name) ENTRY(LIBRARY_NVML, name)

static const Entry entries[] = {WRAPPED_CUDA_ENTRIES(CUDA_ENTRY) WRAPPED_NVML_ENTRIES(NVML_ENTRY)};

#define N_ENTRIES (sizeof entries / sizeof entries[0])

/* Sanitizers look strcmp up through dlsym, so it cannot be used on the way there. */
static bool is_same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static const Entry *find_entry(const char *name)
{
    if (!name || !((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'v')))
        return NULL;
    for (size_t i = 0; i < N_ENTRIES; i++)
        if (is_same_name(entries[i].name, name))
            return &entries[i];
    return NULL;
}

/* Looks past the interposer. Failing, it sets dlerror() as the program's own lookup would have. */
static void *find_next(void *handle, const char *name)
{
    /* Not a tail call: RTLD_NEXT must see a return address in this library. */
    void *volatile found = driver_dlsym()(RTLD_NEXT, name);

    return found;
}

/* Whether the library that holds @caller, or one that it needs, defines @name. */
static bool is_in_reach_of(const void *caller, const Entry *entry)
{
    Dl_info info;
    void *handle = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    if (!handle)
        return false;

    void *found = driver_dlsym()(handle, entry->name);

    dlclose(handle);
    return found && found != entry->wrapper;
}

static void *find_in_handle(void *handle, const char *name)
{
    const Entry *entry = find_entry(name);

    driver_bind(entry->library);

    void *found = driver_dlsym()(handle, name);

    /* The program's own handle sees the wrapper, whether or not a driver is behind it. */
    if (found == entry->wrapper)
        return find_next(handle, name) ? found : NULL;
    return found && found == *entry->real ? entry->wrapper : found;
}

/* Returns the function that should answer dlsym(@handle, @name). dlsym.S calls it. */
Dlsym *lookup_route(void *handle, const char *name, const void *caller);

Dlsym *lookup_route(void *handle, const char *name, const void *caller)
{
    const Entry *entry = find_entry(name);

    if (!entry)
        return driver_dlsym();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        return find_in_handle;

    /* An exported wrapper must not make a driver seem to be there. */
    bool exists = (handle == RTLD_DEFAULT && driver_dlsym()(handle, name) != entry->wrapper) ||
                  find_next(handle, name) || is_in_reach_of(caller, entry);

    dlerror();
    return exists ? driver_dlsym() : find_next;
}

static void swap_for_wrapper(const char *base_name, void **function)
{
    bool should_be_wrapped = false;

    if (!base_name || !function || !*function)
        return;

    size_t length = strlen(base_name);

    for (size_t i = 0; i < N_ENTRIES; i++) {
        const Entry *entry = &entries[i];

        if (*function == *entry->real || *function == entry->wrapper) {
            *function = entry->wrapper;
            return;
        }
        should_be_wrapped |= strncmp(entry->name, base_name, length) == 0 && !entry->name[length];
    }

    Page *page = should_be_wrapped ? job_page() : NULL;

    if (page && page->n_unknown_entries++ == 0)
        job_warn("this driver has a form of %s that fairslice does not know, so the job may "
                 "escape its limits; upgrade fairslice",
                 base_name);
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult result = CUDA(cuGetProcAddress, name, function, version, flags);

    if (result == CUDA_SUCCESS)
        swap_for_wrapper(name, function);
    return result;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CUresult result = CUDA(cuGetProcAddress_v2, name, function, version, flags, status);

    if (result == CUDA_SUCCESS)
        swap_for_wrapper(name, function);
    return result;
}

/* A program built with AddressSanitizer would refuse to start behind any other preload. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
