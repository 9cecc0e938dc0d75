/*
 * Loads libraries, each `local` or `global`, and has the last print how some names resolve.
 *
 * Usage: scope_client {local|global LIBRARY}...
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static const char *const names[] = {
        "cuInit",
        "cuMemAlloc_v2",
        "cuDeviceGet",
        "cuNoSuchThing",
        "cudnnCreate",
        "cublasCreate",
        "malloc",
        "print_lookups",
        "ompt_start_tool",
        "nvmlInit_v2",
        "nvmlDeviceGetMemoryInfo",
    };
    void *library = NULL;

    for (int i = 1; i + 1 < argc; i += 2) {
        int scope = strcmp(argv[i], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;

        library = dlopen(argv[i + 1], RTLD_NOW | scope);
        if (!library) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
    }

    void (*print_lookups)(const char *) = dlsym(library, "print_lookups");

    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        print_lookups(names[i]);
    return 0;
}
