/*
 * Handing out trampolines to programs that look the driver's functions up at run time.
 *
 * The real lookup always decides whether a name exists. Its answer is swapped only when it is the
 * driver's own function, so versions and stream variants need no table here.
 */
#include <dlfcn.h>

#include "interpose/job.h"
#include "interpose/routes.h"

/* Sanitizers look the string functions up through dlsym, so they cannot be used on the way there.
 */
static bool starts_with_word(const char *name, const char *prefix)
{
    while (*prefix && *name == *prefix)
        name++, prefix++;
    return !*prefix && *name >= 'A' && *name <= 'Z';
}

static Library library_of(const char *name)
{
    return starts_with_word(name, "cu") ? LIBRARY_CUDA : LIBRARY_NVML;
}

static bool may_be_routed(const char *name)
{
    return name && (starts_with_word(name, "cu") || starts_with_word(name, "nvmlDevice") ||
                    (starts_with_word(name, "nvml") && routes_find(name) != NO_ROUTE));
}

/* Looks past the interposer. Failing, it sets dlerror() as the program's own lookup would have. */
static void *find_next(void *handle, const char *name)
{
    /* Not a tail call: RTLD_NEXT must see a return address in this library. */
    void *volatile found = driver_dlsym()(RTLD_NEXT, name);

    return found;
}

/* Whether the library that holds @caller, or one that it needs, defines @name. */
static bool is_in_reach_of(const void *caller, const char *name, const void *trampoline)
{
    Dl_info info;
    void *handle = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    if (!handle)
        return false;

    void *found = driver_dlsym()(handle, name);

    dlclose(handle);
    return found && found != trampoline;
}

static void *find_real(const char *name)
{
    return driver_bind(library_of(name)) ? driver_find(library_of(name), name) : NULL;
}

/* Answers for a name that the driver has, and that the program's lookup would have found there. */
static void *find_trampoline(void *handle, const char *name)
{
    bool is_new;

    return routes_to(library_of(name), find_real(name), &is_new);
}

static void *find_in_handle(void *handle, const char *name)
{
    Route route = routes_find(name);
    void *real = find_real(name), *found = driver_dlsym()(handle, name);

    /* The program's own handle sees the trampoline, whether or not a driver is behind it. */
    if (route != NO_ROUTE && found == routes_trampoline(route))
        return find_next(handle, name) ? found : NULL;
    return found && found == real ? find_trampoline(handle, name) : found;
}

/* For RTLD_DEFAULT and RTLD_NEXT, and a name that the interposer does not export. */
static Dlsym *route_unlisted(const char *name, const void *caller)
{
    void *real = find_real(name), *global = real ? find_next(NULL, name) : NULL;
    bool is_drivers = real && (global ? global == real : is_in_reach_of(caller, name, NULL));

    dlerror();
    return is_drivers ? find_trampoline : driver_dlsym();
}

/* Returns the function that should answer dlsym(@handle, @name). dlsym.S calls it. */
Dlsym *lookup_route(void *handle, const char *name, const void *caller);

Dlsym *lookup_route(void *handle, const char *name, const void *caller)
{
    if (!may_be_routed(name))
        return driver_dlsym();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        return find_in_handle;

    Route route = routes_find(name);

    if (route == NO_ROUTE)
        return route_unlisted(name, caller);

    /* An exported trampoline must not make a function seem to be there. */
    void *trampoline = routes_trampoline(route);
    bool exists = (handle == RTLD_DEFAULT && driver_dlsym()(handle, name) != trampoline) ||
                  find_next(handle, name) || is_in_reach_of(caller, name, trampoline);

    dlerror();
    return exists ? driver_dlsym() : find_next;
}

static void swap_for_trampoline(const char *base_name, void **function)
{
    bool is_new;

    if (!base_name || !function || !*function)
        return;

    void *real = *function;

    *function = routes_to(LIBRARY_CUDA, real, &is_new);

    bool escapes = is_new && (*function == real || routes_is_wrapped(base_name));
    Page *page = escapes ? job_page() : NULL;

    if (page && page->n_unknown_entries++ == 0)
        job_warn("this driver has a form of %s that fairslice does not know, so the job may "
                 "escape its limits; upgrade fairslice",
                 base_name);
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult result = CUDA(cuGetProcAddress, name, function, version, flags);

    if (result == CUDA_SUCCESS)
        swap_for_trampoline(name, function);
    return result;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CUresult result = CUDA(cuGetProcAddress_v2, name, function, version, flags, status);

    if (result == CUDA_SUCCESS)
        swap_for_trampoline(name, function);
    return result;
}

/* A program built with AddressSanitizer would refuse to start behind any other preload. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
