/* Reading a device mask against the job's GPUs. */
#include "interpose/mask.h"

#include <stdlib.h>
#include <string.h>

typedef enum {
    BY_MACHINE_INDEX,
    BY_POSITION_IN_JOB,
} Counting;

typedef struct {
    unsigned n_devices;
    unsigned devices[PAGE_MAX_DEVICES];
} Choice;

static unsigned count_devices(const Page *page)
{
    return page->n_devices < PAGE_MAX_DEVICES ? page->n_devices : PAGE_MAX_DEVICES;
}

/* Returns the device that the @length characters at @word name, or -1. */
static int find_device(const Page *page, const char *word, size_t length, Counting counting)
{
    bool is_number = length > 0 && length < 9 && strspn(word, "0123456789") == length;
    unsigned long number = is_number ? strtoul(word, NULL, 10) : 0;

    for (unsigned i = 0; i < count_devices(page); i++) {
        const PageDevice *device = &page->devices[i];

        if (is_number ? number == (counting == BY_MACHINE_INDEX ? device->index : i)
                      : length > strlen("GPU-") && length < PAGE_UUID_SIZE &&
                            strncmp(device->uuid, word, length) == 0)
            return (int)i;
    }
    return -1;
}

/* Returns whether every word of @mask named a device. */
static bool choose(const Page *page, const char *mask, Counting counting, Choice *choice)
{
    uint32_t chosen = 0;
    bool is_complete = true;

    choice->n_devices = 0;
    /* As for the driver, a negative number ends the list. */
    for (mask += strspn(mask, ", "); *mask && *mask != '-'; mask += strspn(mask, ", ")) {
        size_t length = strcspn(mask, ", ");
        int device = find_device(page, mask, length, counting);

        if (device < 0) {
            is_complete = false;
        } else if (!(chosen >> device & 1)) {
            chosen |= 1U << device;
            choice->devices[choice->n_devices++] = (unsigned)device;
        }
        mask += length;
    }
    return is_complete;
}

static bool names_a_gpu(const char *mask)
{
    mask += strspn(mask, " ");
    return (*mask >= '0' && *mask <= '9') || strncmp(mask, "GPU-", strlen("GPU-")) == 0;
}

void mask_translate(const Page *page, const char *mask, char uuids[MASK_SIZE])
{
    Choice choice = {0};
    char *end = uuids;

    *end = '\0';
    if (mask && !names_a_gpu(mask))
        return;
    if (mask && !choose(page, mask, BY_MACHINE_INDEX, &choice))
        choose(page, mask, BY_POSITION_IN_JOB, &choice);
    if (choice.n_devices == 0)
        for (; choice.n_devices < count_devices(page); choice.n_devices++)
            choice.devices[choice.n_devices] = choice.n_devices;
    for (unsigned i = 0; i < choice.n_devices; i++) {
        const char *uuid = page->devices[choice.devices[i]].uuid;

        if (i > 0)
            *end++ = ',';
        end = mempcpy(end, uuid, strnlen(uuid, PAGE_UUID_SIZE));
    }
    *end = '\0';
}
