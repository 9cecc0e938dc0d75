/* Reading a device mask against the job's GPUs. */
#include "interpose/mask.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    unsigned n_devices;
    unsigned devices[PAGE_MAX_DEVICES];
} Choice;

static int device_with_index(const Page *page, unsigned long index)
{
    for (unsigned i = 0; i < page_n_devices(page); i++)
        if (page->devices[i].index == index)
            return (int)i;
    return -1;
}

static int device_now_at(const Page *page, unsigned long index)
{
    for (unsigned i = 0; i < page_n_devices(page); i++)
        if (page->devices[i].present_index == index)
            return (int)i;
    return -1;
}

unsigned mask_true_index(const Page *page, unsigned shown_index)
{
    int device = device_with_index(page, shown_index);
    unsigned index = shown_index;

    if (device >= 0)
        return page->devices[device].present_index;
    /* Bounded, since a page that is read in mid-move can hold anything. */
    for (unsigned i = 0; i < PAGE_MAX_DEVICES && (device = device_now_at(page, index)) >= 0; i++)
        index = page->devices[device].index;
    return index;
}

unsigned mask_shown_index(const Page *page, unsigned true_index)
{
    int device = device_now_at(page, true_index);
    unsigned index = true_index;

    if (device >= 0)
        return page->devices[device].index;
    for (unsigned i = 0; i < PAGE_MAX_DEVICES && (device = device_with_index(page, index)) >= 0;
         i++)
        index = page->devices[device].present_index;
    return index;
}

int mask_device_with_uuid(const Page *page, const char *uuid, size_t length)
{
    for (unsigned age = 0; uuid[0] && age <= PAGE_MAX_FORMER; age++) {
        for (unsigned i = 0; i < page_n_devices(page); i++) {
            const PageDevice *device = &page->devices[i];

            if (strncmp(age ? device->former_uuids[age - 1] : device->uuid, uuid, length) == 0)
                return (int)i;
        }
    }
    return -1;
}

/* The numbers below the job's count that name none of its GPUs go to its GPUs above that count. */
static int device_with_number(const Page *page, unsigned long number)
{
    unsigned n_devices = page_n_devices(page), n_before = 0;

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
    if (length <= strlen("GPU-") || length >= PAGE_UUID_SIZE)
        return -1;
    return mask_device_with_uuid(page, word, length);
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

unsigned mask_translate(const Page *page, const char *mask, char uuids[MASK_SIZE])
{
    Choice choice = {0};
    char *end = uuids;

    *end = '\0';
    if (mask && !names_a_gpu(mask))
        return 0;
    if (mask)
        choose(page, mask, &choice);
    if (choice.n_devices == 0)
        for (; choice.n_devices < page_n_devices(page); choice.n_devices++)
            choice.devices[choice.n_devices] = choice.n_devices;
    for (unsigned i = 0; i < choice.n_devices; i++) {
        const char *uuid = page->devices[choice.devices[i]].uuid;

        if (i > 0)
            *end++ = ',';
        end = mempcpy(end, uuid, strnlen(uuid, PAGE_UUID_SIZE));
    }
    *end = '\0';
    return choice.n_devices;
}

bool mask_add(char uuids[MASK_SIZE], const char *uuid)
{
    size_t length = strlen(uuids);

    if (strstr(uuids, uuid))
        return true;
    if (length + strlen(uuid) + 2 > MASK_SIZE)
        return false;
    uuids[length] = ',';
    memcpy(uuids + length + 1, uuid, strlen(uuid) + 1);
    return true;
}
