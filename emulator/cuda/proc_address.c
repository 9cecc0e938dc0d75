/* cuGetProcAddress: from a base name, a version and a flag to one export. It needs no cuInit. */
#include <limits.h>
#include <string.h>

#include "cuda/driver.h"
#include "cuda/exports.h"

#define ALL_FLAGS                                                                                  \
    (CU_GET_PROC_ADDRESS_LEGACY_STREAM | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)

/* Returns the newest form that @version allows. Sets *@known if there is one at any version. */
static const Export *choose(const char *base, int version, bool per_thread, bool *known)
{
    const Export *best = NULL;
    size_t length = strlen(base);

    for (const Export *form = exports; form < exports + n_exports; form++) {
        if (strcspn(form->name, "_") != length || strncmp(form->name, base, length) != 0 ||
            form->since_version == INT_MAX || (strstr(form->name, "_pt") != NULL) != per_thread)
            continue;
        *known = true;
        if (form->since_version <= version && (!best || form->since_version > best->since_version))
            best = form;
    }
    return best;
}

CUresult cuGetProcAddress_v2(const char *base, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    const Export *form = NULL;
    bool known = false;

    REQUIRE(base && function && version <= DRIVER_CUDA_VERSION && flags <= ALL_FLAGS,
            INVALID_VALUE);
    if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        form = choose(base, version, true, &known);
    if (!known)
        form = choose(base, version, false, &known);
    *function = form ? (void *)form->function : NULL;
    if (status && form)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    else if (status)
        *status = known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *base, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(base, function, version, flags, NULL));
    REQUIRE(*function, NOT_FOUND);
    return CUDA_SUCCESS;
}
