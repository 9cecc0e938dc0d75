/* Handles: an index into one table, plus a generation that tells a stale handle from a new one. */
#include "cuda/driver.h"

#include <stdlib.h>

/* The low bits stay clear, so that a handle looks like a pointer and never like a default stream.
 */
#define INDEX_SHIFT 4
#define GENERATION_SHIFT 28
#define MAX_ENTRIES (UINT32_C(1) << (GENERATION_SHIFT - INDEX_SHIFT))

typedef struct {
    Kind kind;          /* 0 while unused */
    uint32_t next_free; /* index + 1 */
    uint64_t generation;
    void *object;
    Context *owner;
    Destructor *destroy;
} Entry;

static Entry *entries;
static uint32_t n_entries, capacity, first_free;

static Entry *take_entry(void)
{
    if (first_free) {
        Entry *entry = &entries[first_free - 1];

        first_free = entry->next_free;
        return entry;
    }
    if (n_entries == capacity) {
        uint32_t larger = capacity ? 2 * capacity : 64;
        Entry *grown = larger <= MAX_ENTRIES ? reallocarray(entries, larger, sizeof *grown) : NULL;

        if (!grown)
            return NULL;
        entries = grown;
        capacity = larger;
    }
    entries[n_entries].generation = 0;
    return &entries[n_entries++];
}

static void *handle_of(const Entry *entry)
{
    return as_pointer(entry->generation << GENERATION_SHIFT | (entry - entries) << INDEX_SHIFT);
}

void *handle_new(Kind kind, void *object, Context *owner, Destructor *destroy)
{
    Entry *entry = take_entry();

    if (!entry) {
        if (destroy)
            destroy(object);
        return NULL;
    }
    *entry = (Entry){kind, 0, entry->generation + 1, object, owner, destroy};
    return handle_of(entry);
}

static Entry *find_entry(const void *handle, Kind kind)
{
    uintptr_t index = ((uintptr_t)handle >> INDEX_SHIFT) % MAX_ENTRIES;

    if (index >= n_entries || entries[index].kind != kind || handle_of(&entries[index]) != handle)
        return NULL;
    return &entries[index];
}

void *handle_get(const void *handle, Kind kind)
{
    Entry *entry = find_entry(handle, kind);

    return entry ? entry->object : NULL;
}

static void close_entry(Entry *entry)
{
    entry->kind = 0;
    entry->next_free = first_free;
    first_free = entry - entries + 1;
    if (entry->destroy)
        entry->destroy(entry->object);
}

CUresult handle_close(const void *handle, Kind kind)
{
    Entry *entry = find_entry(handle, kind);

    REQUIRE(entry, INVALID_HANDLE);
    close_entry(entry);
    return CUDA_SUCCESS;
}

void handles_close_owned(const Context *owner)
{
    for (uint32_t i = 0; i < n_entries; i++) {
        if (entries[i].kind && entries[i].owner == owner)
            close_entry(&entries[i]);
    }
}
