/* Reading a device mask against the job's GPUs. */
#include "interpose/mask.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned n_devices;
    unsigned devices[PAGE_MAX_DEVICES];
} Choice;

static unsigned count_devices(const Page *page)
{
    return page->n_devices < PAGE_MAX_DEVICES ? page->n_devices : PAGE_MAX_DEVICES;
}

static int device_with_index(const Page *page, unsigned long index)
{
    for (unsigned i = 0; i < count_devices(page); i++)
        if (page->devices[i].index == index)
            return (int)i;
    return -1;
}

/* The numbers below the job's count that name none of its GPUs go to its GPUs above that count. */
static int device_with_number(const Page *page, unsigned long number)
{
    unsigned n_devices = count_devices(page), n_before = 0;

    if (number >= n_devices || device_with_index(page, number) >= 0)
        return device_with_index(page, number);
    for (unsigned lower = 0; lower < number; lower++)
        n_before += device_with_index(page, lower) < 0;
    for (unsigned i = 0; i < n_devices; i++)
        if (page->devices[i].index >= n_devices && n_before-- == 0)
            return (int)i;
    return -1;
}

/* Returns the device that the @length characters at @word name, or -1. */
static int find_device(const Page *page, const char *word, size_t length)
{
    if (strspn(word, "0123456789") == length)
        return device_with_number(page, strtoul(word, NULL, 10));
    for (unsigned i = 0; i < count_devices(page); i++)
        if (length > strlen("GPU-") && length < PAGE_UUID_SIZE &&
            strncmp(page->devices[i].uuid, word, length) == 0)
            return (int)i;
    return -1;
}

static void choose(const Page *page, const char *mask, Choice *choice)
{
    uint32_t chosen = 0;

    /* As for the driver, a negative number ends the list. */
    for (mask += strspn(mask, ", "); *mask && *mask != '-'; mask += strspn(mask, ", ")) {
        size_t length = strcspn(mask, ", ");
        int device = find_device(page, mask, length);

        if (device >= 0 && !(chosen >> device & 1)) {
            chosen |= 1U << device;
            choice->devices[choice->n_devices++] = (unsigned)device;
        }
        mask += length;
    }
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
    if (mask)
        choose(page, mask, &choice);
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
