/*
 * Virtual memory management: addresses and physical memory are taken apart and joined by mapping.
 * Physical memory is a shared host mapping, so it can appear at several addresses, and lives until
 * its last handle and its last mapping are gone. None of this needs a context.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cuda/checkpoint.h"
#include "cuda/memory.h"
#include "util/fd.h"

typedef struct {
    void *handle;
    CUmemAllocationProp properties;
    Device *device;
    void *pages;
    size_t bytes;
    unsigned n_handles, n_mappings;
    int fd; /* the file behind it if it may be exported, else -1 */
    bool is_exported;
    bool is_imported; /* then it is on the exporter's account */
} Physical;

typedef struct {
    Region region;
    Physical *physical;
} Mapping;

typedef struct Reservation Reservation;

struct Reservation {
    Reservation *next;
    CUdeviceptr address;
    size_t bytes;
};

static Reservation *reservations;

static bool is_whole_pages(size_t bytes)
{
    return bytes > 0 && bytes % PAGE_BYTES == 0;
}

static bool is_vacant(CUdeviceptr address, size_t bytes)
{
    const Region *next = region_find_from(address);

    return !next || next->address >= address + bytes;
}

/* Returns the link to the reservation that holds the whole range, or to NULL. */
static Reservation **find_reservation(CUdeviceptr address, size_t bytes)
{
    Reservation **link = &reservations;

    while (*link && (bytes > (*link)->bytes || address - (*link)->address > (*link)->bytes - bytes))
        link = &(*link)->next;
    return link;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    ENTER();
    REQUIRE(address && is_whole_pages(bytes) && !(alignment & (alignment - 1)) && flags == 0,
            INVALID_VALUE);

    Reservation *reservation = malloc(sizeof *reservation);
    void *pages =
        reservation ? pages_map(bytes, alignment > PAGE_BYTES ? alignment : PAGE_BYTES) : NULL;

    if (!pages) {
        free(reservation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = (uintptr_t)pages | DEVICE_ADDRESS_BIT;
    *reservation = (Reservation){reservations, *address, bytes};
    reservations = reservation;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER();

    Reservation **link = find_reservation(address, bytes);
    Reservation *reservation = *link;

    REQUIRE(reservation && reservation->bytes == bytes && is_vacant(address, bytes), INVALID_VALUE);
    *link = reservation->next;
    pages_unmap(as_pointer(address & ~DEVICE_ADDRESS_BIT), bytes);
    free(reservation);
    return CUDA_SUCCESS;
}

static void physical_free(void *object)
{
    Physical *physical = object;

    munmap(physical->pages, physical->bytes);
    if (physical->is_imported)
        hazard_count(HAZARD_IMPORTED, -1);
    else
        device_refund(physical->device, physical->bytes);
    if (physical->is_exported)
        hazard_count(HAZARD_EXPORTED, -1);
    fd_close(&physical->fd);
    free(physical);
}

static void free_if_unused(const Physical *physical)
{
    if (physical->n_handles == 0 && physical->n_mappings == 0)
        handle_close(physical->handle, KIND_MEMORY);
}

static CUresult physical_find(CUmemGenericAllocationHandle handle, Physical **physical)
{
    *physical = handle_get(as_pointer(handle), KIND_MEMORY);
    REQUIRE(*physical && (*physical)->n_handles > 0, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* Maps the file at @fd, or new pages if that is -1. Returns NULL without memory. */
static Physical *physical_new(int fd, size_t bytes)
{
    Physical *physical = malloc(sizeof *physical);
    int flags = MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *pages = physical ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0) : MAP_FAILED;

    if (pages == MAP_FAILED) {
        free(physical);
        return NULL;
    }
    *physical = (Physical){.pages = pages, .bytes = bytes, .n_handles = 1, .fd = -1};
    return physical;
}

/* Takes @physical. */
static CUresult give_handle(Physical *physical, CUmemGenericAllocationHandle *out)
{
    void *handle = handle_new(KIND_MEMORY, physical, NULL, physical_free);

    REQUIRE(handle, OUT_OF_MEMORY);
    physical->handle = handle;
    *out = (uintptr_t)handle;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *out, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    Device *device;

    ENTER();
    REQUIRE(out && is_whole_pages(bytes) && properties && flags == 0, INVALID_VALUE);
    REQUIRE(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    TRY(device_at(&properties->location, &device));
    TRY(device_charge(device, bytes));

    bool is_exportable =
        properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    auto_fd int fd = is_exportable ? pages_file(bytes) : -1;
    Physical *physical = is_exportable && fd < 0 ? NULL : physical_new(fd, bytes);

    if (!physical) {
        device_refund(device, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    physical->properties = *properties;
    physical->device = device;
    physical->fd = fd_steal(&fd);
    return give_handle(physical, out);
}

CUresult cuMemExportToShareableHandle(void *out, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    Physical *physical;

    ENTER();
    TRY(physical_find(handle, &physical));
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    REQUIRE(out && flags == 0 && physical->fd >= 0, INVALID_VALUE);
    *(int *)out = fcntl(physical->fd, F_DUPFD_CLOEXEC, 0);
    REQUIRE(*(int *)out >= 0, OPERATING_SYSTEM);
    if (!physical->is_exported)
        hazard_count(HAZARD_EXPORTED, 1);
    physical->is_exported = true;
    return CUDA_SUCCESS;
}

/* A file does not tell its GPU, so imported memory counts as being on the first device. */
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *out, void *shareable,
                                        CUmemAllocationHandleType type)
{
    int fd = (int)(intptr_t)shareable;
    struct stat status;

    ENTER();
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    REQUIRE(out && fstat(fd, &status) == 0 && is_whole_pages(status.st_size), INVALID_VALUE);

    Physical *physical = physical_new(fd, status.st_size);

    REQUIRE(physical, OUT_OF_MEMORY);
    physical->properties = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                 .requestedHandleTypes = type,
                                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    physical->device = device_of(0);
    physical->is_imported = true;
    hazard_count(HAZARD_IMPORTED, 1);
    return give_handle(physical, out);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    Physical *physical;

    ENTER();
    if (handle_close(as_pointer(handle), KIND_MULTICAST) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    TRY(physical_find(handle, &physical));
    physical->n_handles--;
    free_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    Physical *physical;

    ENTER();
    TRY(physical_find(handle, &physical));
    REQUIRE(is_whole_pages(bytes) && address % PAGE_BYTES == 0 && flags == 0, INVALID_VALUE);
    REQUIRE(*find_reservation(address, bytes) && is_vacant(address, bytes), INVALID_VALUE);
    REQUIRE(offset == 0 && bytes == physical->bytes, NOT_SUPPORTED);

    Mapping *mapping = malloc(sizeof *mapping);

    REQUIRE(mapping, OUT_OF_MEMORY);
    *mapping = (Mapping){
        {.kind = REGION_MAPPED, .address = address, .bytes = bytes, .device = physical->device},
        physical,
    };

    /* Remapping none of a shared mapping makes a second view of it. */
    if (mremap(physical->pages, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               region_host(&mapping->region)) == MAP_FAILED ||
        region_insert(&mapping->region) != CUDA_SUCCESS) {
        free(mapping);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    physical->n_mappings++;
    return CUDA_SUCCESS;
}

static Mapping *mapping_at(CUdeviceptr address)
{
    Region *region = region_find(address);

    return region && region->kind == REGION_MAPPED ? (Mapping *)region : NULL;
}

/* Checks that a range consists of whole mappings. */
static CUresult check_mapped(CUdeviceptr address, size_t bytes)
{
    REQUIRE(bytes > 0, INVALID_VALUE);
    while (bytes > 0) {
        const Mapping *mapping = mapping_at(address);

        REQUIRE(mapping && mapping->region.address == address && mapping->region.bytes <= bytes,
                INVALID_VALUE);
        address += mapping->region.bytes;
        bytes -= mapping->region.bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    TRY(check_mapped(address, bytes));

    /* Plain pages take their place: a running effect may still be touching the range. */
    REQUIRE(mmap(as_pointer(address & ~DEVICE_ADDRESS_BIT), bytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED,
            OUT_OF_MEMORY);
    for (CUdeviceptr at = address; at < address + bytes;) {
        Mapping *mapping = (Mapping *)region_find(at);

        at += mapping->region.bytes;
        region_remove(&mapping->region);
        mapping->physical->n_mappings--;
        free_if_unused(mapping->physical);
        free(mapping);
    }
    return CUDA_SUCCESS;
}

static void set_access(Region *region, const Device *device, CUmemAccess_flags flags)
{
    uint64_t bit = UINT64_C(1) << device->ordinal;

    region->readers &= ~bit;
    region->writers &= ~bit;
    if (flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
        region->readers |= bit;
    if (flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        region->writers |= bit;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *rights,
                        size_t n_rights)
{
    ENTER();
    REQUIRE(rights && n_rights > 0, INVALID_VALUE);
    TRY(check_mapped(address, bytes));
    for (size_t i = 0; i < n_rights; i++) {
        Device *device;

        TRY(device_at(&rights[i].location, &device));
        REQUIRE(device, NOT_SUPPORTED);
        for (CUdeviceptr at = address; at < address + bytes; at += region_find(at)->bytes)
            set_access(region_find(at), device, rights[i].flags);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();

    Mapping *mapping = mapping_at((uintptr_t)address);

    REQUIRE(handle && mapping, INVALID_VALUE);
    mapping->physical->n_handles++;
    *handle = (uintptr_t)mapping->physical->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER();
    REQUIRE(bytes && properties, INVALID_VALUE);
    *bytes = PAGE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    Physical *physical;

    ENTER();
    REQUIRE(properties, INVALID_VALUE);
    TRY(physical_find(handle, &physical));
    *properties = physical->properties;
    return CUDA_SUCCESS;
}
