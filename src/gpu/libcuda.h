/* libcuda, loaded at run time. Any call may hang, so only helper processes use this. */
#pragma once

#include <glib.h>

#include "gpu/cuda_abi.h"

/* What a call gives if the library lacks its function. */
#define LIBCUDA_TOO_OLD CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND
#define LIBCUDA_UUID_SIZE 41

/* Calls the library's function of that name, with the declared signature. */
#define CUDA(function, ...)                                                                        \
    ({                                                                                             \
        __typeof__(&(function)) entry = libcuda_find(#function);                                   \
        entry ? entry(__VA_ARGS__) : LIBCUDA_TOO_OLD;                                              \
    })

/* Loads and starts the library with CUDA_VISIBLE_DEVICES set to @mask, or unset if that is NULL. */
CUresult libcuda_open(const char *mask);
void *libcuda_find(const char *name);

/* Gives a device's UUID, and the same as NVML writes it. */
CUresult libcuda_read_uuid(CUdevice device, CUuuid *uuid, char text[LIBCUDA_UUID_SIZE]);

/* Returns what @result means to a user. The caller frees it. */
char *libcuda_describe(CUresult result);
