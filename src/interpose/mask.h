/* What CUDA_VISIBLE_DEVICES, and the indices and UUIDs of GPUs, mean inside a job. Pure. */
#pragma once

#include "page/layout.h"

#define MASK_MAX_GPUS 64
#define MASK_SIZE (MASK_MAX_GPUS * (PAGE_UUID_SIZE + 1))

/*
 * Writes to @uuids the mask that gives a process what it meant by @mask (NULL if unset), out of
 * the GPUs that the job is on now, and returns how many that is. The index that one of them began
 * at names it, as does any UUID that it has had. The numbers from 0 up to the job's count also each
 * name a different one, so ranks that count from 0 never meet. A mask that hides everything is
 * kept; one that would leave nothing by accident gives all the job's GPUs.
 */
unsigned mask_translate(const Page *page, const char *mask, char uuids[MASK_SIZE]);

/* Appends @uuid to a mask that is not empty, unless it is there. Returns false for lack of room. */
bool mask_add(char uuids[MASK_SIZE], const char *uuid);

/*
 * Returns the device whose UUID starts with @length characters of @uuid, or else the one whose UUID
 * most lately did, or -1.
 */
int mask_device_with_uuid(const Page *page, const char *uuid, size_t length);

/*
 * The job sees the machine's GPUs in an order in which its own have kept their indices, and those
 * that they displaced fill the gaps. These lead from that order to the true one, and back.
 */
unsigned mask_true_index(const Page *page, unsigned shown_index);
unsigned mask_shown_index(const Page *page, unsigned true_index);
