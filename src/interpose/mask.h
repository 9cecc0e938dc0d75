/* What CUDA_VISIBLE_DEVICES means inside a job. Pure. */
#pragma once

#include "page/layout.h"

#define MASK_SIZE (PAGE_MAX_DEVICES * (PAGE_UUID_SIZE + 1))

/*
 * Writes to @uuids the mask that gives a process what it meant by @mask (NULL if unset), out of
 * the job's own GPUs. A machine index or UUID of one of them names it. The numbers from 0 up to the
 * job's count also each name a different one, so ranks that count from 0 never meet. A mask that
 * hides everything is kept; one that would leave nothing by accident gives all the job's GPUs.
 */
void mask_translate(const Page *page, const char *mask, char uuids[MASK_SIZE]);
