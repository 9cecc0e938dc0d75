/*
 * Gives every function of the real driver a weak definition that answers "not supported", each at
 * an address of its own. The linker prefers the emulator's definition wherever there is one.
 */
#include "cuda/exports.h"

#include <limits.h>

#include "gpu/cuda_constants.h"

#define NEVER INT_MAX

#define EXPORT(name, version)                                                                      \
    __attribute__((weak, visibility("default"))) int name(void);                                   \
    int name(void)                                                                                 \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }
#include "gpu/cuda_exports.def"
#undef EXPORT

const Export exports[] = {
#define EXPORT(name, version) {#name, version, name},
#include "gpu/cuda_exports.def"
};

const size_t n_exports = sizeof exports / sizeof exports[0];
