/* A library that looks names up from its own place in the search order, as OpenMP's runtime does.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int cudnnCreate(void);
void print_lookups(const char *name);

int cudnnCreate(void)
{
    return 0;
}

static void print_answer(const char *way, const char *name, const void *found)
{
    const char *error = dlerror();
    Dl_info info = {.dli_fname = "-"};

    if (found)
        dladdr(found, &info);
    printf("%s:%s error=%d %s %s\n", way, name, error != NULL, basename(info.dli_fname), name);
}

void print_lookups(const char *name)
{
    print_answer("default", name, dlsym(RTLD_DEFAULT, name));
    print_answer("next", name, dlsym(RTLD_NEXT, name));
    print_answer("program", name, dlsym(dlopen(NULL, RTLD_LAZY), name));
}
