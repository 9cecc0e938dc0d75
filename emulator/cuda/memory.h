/*
 * The process's address space as the GPU sees it: a set of regions, whoever allocated them.
 *
 * Device memory is sparse host memory. Its device address is the host address with a bit set that
 * no host address has, so a program that dereferences it crashes, as it would with a real GPU.
 */
#pragma once

#include "cuda/context.h"

#define DEVICE_ADDRESS_BIT (UINT64_C(1) << 50)
#define ALLOCATION_ALIGNMENT 512
#define POOL_GROWTH_BYTES (32 * MIB)

typedef enum {
    REGION_PLAIN,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_POOLED,
    REGION_GRAPH,
    REGION_MAPPED,
    REGION_ARRAY,
    REGION_OPENED, /* another process's, through IPC */
} RegionKind;

/* Each allocator embeds this in a structure of its own. */
typedef struct Region Region;

struct Region {
    RegionKind kind;
    CUdeviceptr address;
    size_t bytes;
    Device *device;             /* NULL for host memory */
    Context *owner;             /* NULL if it outlives contexts */
    void (*free)(Region *self); /* for the end of its owner */
    uint64_t readers, writers;  /* if mapped: a bit for each device with access */
};

/* Returns zeroed pages that cost nothing until touched, or NULL. @alignment may be 0. */
void *pages_map(size_t bytes, size_t alignment);

/* Unmaps pages, once no effect can be touching them. */
void pages_unmap(void *pages, size_t bytes);

/* Return a sparse file in memory, or -1: an empty one, or one that now lies behind @pages. */
int pages_file(size_t bytes);
int pages_share(char *pages, size_t bytes);

/* For the engine, when no effect is running. */
void pages_collect(void);

/* Enters a region that overlaps no other. */
CUresult region_insert(Region *region);

/* Gives @region, of which the kind and size are set, pages of its own and enters it. */
CUresult region_map(Region *region);
void region_remove(const Region *region);
void regions_free_owned(const Context *owner);

/* Return the region that holds @address, or that holds or follows it; or NULL. */
Region *region_find(CUdeviceptr address);
Region *region_find_from(CUdeviceptr address);

/* Finds the allocation at @address, once the work that may be using it is done. May block. */
CUresult region_find_idle(CUdeviceptr address, Region **region);

/* Gives the file behind the plain allocation at @address, and its place there. May block. */
CUresult buffer_share(CUdeviceptr address, int *fd, size_t *offset, size_t *bytes);

/* Returns where the host can reach a range that @context may access, or NULL. */
void *region_reach(const Context *context, CUdeviceptr address, size_t bytes, bool write);

static inline void *region_host(const Region *region)
{
    return as_pointer(region->address & ~DEVICE_ADDRESS_BIT);
}

/* Frees pooled memory at once. */
CUresult pool_free_now(Region *region);

/* For synchronising calls: shrinks every pool to its release threshold. */
void pools_release_spare(void);

/* Gives a two-dimensional array's storage. */
CUresult array_storage(CUarray handle, CUdeviceptr *address, size_t *pitch);
