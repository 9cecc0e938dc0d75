/*
 * Prints how names resolve in the driver, so that runs with and without the interposer can be
 * compared. For each name on stdin it tries dlsym and both forms of cuGetProcAddress, at many
 * versions and with every flag. An answer is printed as the file and symbol that it points to.
 *
 * Usage: resolve LIBCUDA [init]
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "gpu/cuda_abi.h"

static const int versions[] = {0,     2000,  3020,  4000,  6050,  7000,  9000,
                               10000, 10010, 11000, 11020, 11030, 11040, 11060,
                               12000, 12050, 12080, 13000, 13020, 99000};

static void print_target(const void *function)
{
    Dl_info info;

    if (function && dladdr(function, &info))
        printf(" %s %s\n", basename(info.dli_fname), info.dli_sname ? info.dli_sname : "?");
    else
        printf(" - -\n");
}

int main(int argc, char **argv)
{
    void *driver = dlopen(argv[1], RTLD_NOW);
    char name[256];

    if (!driver) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }

    __typeof__(cuGetProcAddress) *old_form = dlsym(driver, "cuGetProcAddress");
    __typeof__(cuGetProcAddress_v2) *new_form = dlsym(driver, "cuGetProcAddress_v2");

    if (argc > 2)
        ((__typeof__(cuInit) *)dlsym(driver, "cuInit"))(0);
    while (fgets(name, sizeof name, stdin)) {
        name[strcspn(name, "\n")] = '\0';

        void *function = dlsym(driver, name);

        printf("dlsym:%s error=%d", name, dlerror() != NULL);
        print_target(function);
        for (size_t i = 0; i < sizeof versions / sizeof versions[0]; i++) {
            for (cuuint64_t flags = 0; flags <= 2; flags++) {
                CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;

                function = NULL;
                printf("v1:%s@%d/%d rc=%d", name, versions[i], (int)flags,
                       old_form(name, &function, versions[i], flags));
                print_target(function);
                function = NULL;

                CUresult result = new_form(name, &function, versions[i], flags, &status);

                printf("v2:%s@%d/%d rc=%d,%d", name, versions[i], (int)flags, result, status);
                print_target(function);
            }
        }
    }
    return 0;
}
