/* Multicast objects, as far as it takes to hold one. No memory can be bound to them. */
#include <stdlib.h>

#include "cuda/checkpoint.h"

typedef struct {
    unsigned n_places;
    uint64_t members; /* a bit for each device */
} Team;

static void team_free(void *team)
{
    hazard_count(HAZARD_MULTICAST, -1);
    free(team);
}

static CUresult check_properties(const CUmulticastObjectProp *properties)
{
    bool is_supported = false;

    for (int i = 0; i < devices_count(); i++)
        is_supported |= model_has_multicast(device_of(i)->model);
    REQUIRE(is_supported, NOT_SUPPORTED);
    REQUIRE(properties && properties->numDevices > 0 && properties->flags == 0, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *properties,
                                   CUmulticastGranularity_flags option)
{
    ENTER();
    TRY(check_properties(properties));
    REQUIRE(bytes, INVALID_VALUE);
    *bytes = PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle,
                           const CUmulticastObjectProp *properties)
{
    ENTER();
    TRY(check_properties(properties));
    REQUIRE(handle && properties->size > 0 && properties->size % PAGE_BYTES == 0, INVALID_VALUE);

    Team *team = malloc(sizeof *team);

    REQUIRE(team, OUT_OF_MEMORY);
    *team = (Team){.n_places = properties->numDevices};
    hazard_count(HAZARD_MULTICAST, 1);
    *handle = (uintptr_t)handle_new(KIND_MULTICAST, team, NULL, team_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice ordinal)
{
    Device *device;

    ENTER();

    Team *team = handle_get(as_pointer(handle), KIND_MULTICAST);

    TRY(device_find(ordinal, &device));
    REQUIRE(model_has_multicast(device->model), NOT_SUPPORTED);
    REQUIRE(team && team->n_places > 0 && !(team->members >> ordinal & 1), INVALID_VALUE);
    team->members |= UINT64_C(1) << ordinal;
    team->n_places--;
    return CUDA_SUCCESS;
}
