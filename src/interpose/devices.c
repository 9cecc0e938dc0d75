/* Matching CUDA's devices to the page's, by UUID. */
#include "interpose/devices.h"

#include <stdio.h>
#include <string.h>

#include "interpose/driver.h"
#include "interpose/job.h"

#define MAX_ORDINALS 64

/* The device plus two, so that zero is "not asked yet". */
static _Atomic int known_devices[MAX_ORDINALS];
static _Atomic CUdevice first_hidden_ordinal; /* 0 for none */

void ordinals_hide_from(CUdevice first_hidden)
{
    first_hidden_ordinal = first_hidden;
}

bool ordinal_is_hidden(CUdevice ordinal)
{
    return first_hidden_ordinal > 0 && ordinal >= first_hidden_ordinal;
}

int ordinals_count(void)
{
    int n_real = 0;

    CUDA(cuDeviceGetCount, &n_real);
    return ordinal_is_hidden(n_real) ? first_hidden_ordinal : n_real;
}

int device_of_uuid(const char *uuid)
{
    const Page *page = job_page();

    for (unsigned i = 0; page && i < page_n_devices(page); i++)
        if (strncmp(page->devices[i].uuid, uuid, PAGE_UUID_SIZE) == 0)
            return (int)i;
    return NO_DEVICE;
}

static void format_uuid(const CUuuid *uuid, char text[PAGE_UUID_SIZE])
{
    char *end = stpcpy(text, "GPU");

    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;

        end += snprintf(end, 4, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

int device_of_ordinal(CUdevice ordinal)
{
    if (!job_slot() || ordinal < 0 || ordinal >= MAX_ORDINALS || ordinal_is_hidden(ordinal))
        return NO_DEVICE;
    if (!known_devices[ordinal]) {
        CUuuid uuid;
        char text[PAGE_UUID_SIZE];

        if (CUDA(cuDeviceGetUuid, &uuid, ordinal) != CUDA_SUCCESS)
            return NO_DEVICE;
        format_uuid(&uuid, text);
        known_devices[ordinal] = device_of_uuid(text) + 2;
    }
    return known_devices[ordinal] - 2;
}

int device_current(void)
{
    CUdevice ordinal;

    if (!job_slot() || CUDA(cuCtxGetDevice, &ordinal) != CUDA_SUCCESS)
        return NO_DEVICE;
    return device_of_ordinal(ordinal);
}

int device_of_context(CUcontext context)
{
    CUcontext current = NULL;

    if (!context || CUDA(cuCtxGetCurrent, &current) != CUDA_SUCCESS)
        return NO_DEVICE;
    if (context == current)
        return device_current();
    if (CUDA(cuCtxPushCurrent_v2, context) != CUDA_SUCCESS)
        return NO_DEVICE;

    int device = device_current();

    CUDA(cuCtxPopCurrent_v2, &current);
    return device;
}

int device_of_location(const CUmemLocation *location)
{
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return NO_DEVICE;
    return device_of_ordinal(location->id);
}

CUdevice device_ordinal(int device)
{
    int n_ordinals = ordinals_count();

    for (CUdevice ordinal = 0; ordinal < n_ordinals; ordinal++)
        if (device_of_ordinal(ordinal) == device)
            return ordinal;
    return -1;
}

CUcontext context_of_stream(CUstream stream)
{
    CUcontext context = NULL;
    bool is_default = stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    CUresult result =
        is_default ? CUDA(cuCtxGetCurrent, &context) : CUDA(cuStreamGetCtx, stream, &context);

    return result == CUDA_SUCCESS ? context : NULL;
}
