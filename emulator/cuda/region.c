/* The table of regions, sorted by address, and the host pages behind them. */
#include "cuda/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cuda/engine.h"

typedef struct Doomed Doomed;

struct Doomed {
    Doomed *next;
    void *pages;
    size_t bytes;
};

static Region **regions;
static size_t n_regions, capacity;
static Doomed *doomed;

static char *map_sparse(size_t bytes)
{
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    return pages;
}

void *pages_map(size_t bytes, size_t alignment)
{
    if (bytes > MAX_REQUEST_BYTES || alignment > MAX_REQUEST_BYTES)
        return NULL;

    /* Blocks that land side by side merge into one mapping, of which a process has few. */
    char *pages = map_sparse(bytes);

    if (!pages || alignment == 0 || (uintptr_t)pages % alignment == 0)
        return pages;
    munmap(pages, bytes);
    pages = map_sparse(bytes + alignment);
    if (!pages)
        return NULL;

    size_t lead = round_up((uintptr_t)pages, alignment) - (uintptr_t)pages;

    if (lead > 0)
        munmap(pages, lead);
    munmap(pages + lead + bytes, alignment - lead);
    return pages + lead;
}

void pages_unmap(void *pages, size_t bytes)
{
    if (engine_n_effects() == 0) {
        munmap(pages, bytes);
        return;
    }

    Doomed *entry = malloc(sizeof *entry);

    /* Without memory for the note, leaking the pages is the safe choice. */
    if (entry) {
        *entry = (Doomed){doomed, pages, bytes};
        doomed = entry;
    }
}

void pages_collect(void)
{
    while (doomed) {
        Doomed *entry = doomed;

        doomed = entry->next;
        munmap(entry->pages, entry->bytes);
        free(entry);
    }
}

/* Returns the index of the first region that ends after @address. */
static size_t index_from(CUdeviceptr address)
{
    size_t low = 0, high = n_regions;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (regions[middle]->address + regions[middle]->bytes <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Region *region_find_from(CUdeviceptr address)
{
    size_t i = index_from(address);

    return i < n_regions ? regions[i] : NULL;
}

Region *region_find(CUdeviceptr address)
{
    Region *region = region_find_from(address);

    return region && region->address <= address ? region : NULL;
}

CUresult region_insert(Region *region)
{
    if (n_regions == capacity) {
        Region **grown = reallocarray(regions, 2 * capacity + 64, sizeof(Region *));

        REQUIRE(grown, OUT_OF_MEMORY);
        regions = grown;
        capacity = 2 * capacity + 64;
    }

    size_t i = index_from(region->address);

    memmove(&regions[i + 1], &regions[i], (n_regions++ - i) * sizeof(Region *));
    regions[i] = region;
    return CUDA_SUCCESS;
}

CUresult region_map(Region *region)
{
    bool on_host = region->kind == REGION_MANAGED || !region->device;
    void *pages = pages_map(region->bytes, 0);

    REQUIRE(pages, OUT_OF_MEMORY);
    region->address = (uintptr_t)pages | (on_host ? 0 : DEVICE_ADDRESS_BIT);

    CUresult result = region_insert(region);

    if (result != CUDA_SUCCESS)
        munmap(pages, region->bytes);
    return result;
}

void region_remove(const Region *region)
{
    size_t i = index_from(region->address);

    memmove(&regions[i], &regions[i + 1], (--n_regions - i) * sizeof(Region *));
}

void regions_free_owned(const Context *owner)
{
    for (size_t i = n_regions; i-- > 0;) {
        if (regions[i]->owner == owner)
            regions[i]->free(regions[i]);
    }
}

static bool may_access(const Region *region, const Context *context, bool write)
{
    return region->kind != REGION_MAPPED ||
           (write ? region->writers : region->readers) >> context->device->ordinal & 1;
}

void *region_reach(const Context *context, CUdeviceptr address, size_t bytes, bool write)
{
    if (bytes > MAX_REQUEST_BYTES)
        return NULL;
    for (const Region *region = region_find(address); region;) {
        CUdeviceptr end = region->address + region->bytes;

        if (!may_access(region, context, write))
            return NULL;
        if (bytes <= end - address)
            return as_pointer(address & ~DEVICE_ADDRESS_BIT);

        /* Only mappings add up to one range: other neighbours are there by chance. */
        const Region *next = region->kind == REGION_MAPPED ? region_find(end) : NULL;

        region = next && next->kind == REGION_MAPPED ? next : NULL;
    }
    return NULL;
}
