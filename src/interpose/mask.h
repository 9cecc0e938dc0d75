/* What CUDA_VISIBLE_DEVICES means inside a job. Pure. */
#pragma once

#include "page/layout.h"

#define MASK_SIZE (PAGE_MAX_DEVICES * (PAGE_UUID_SIZE + 1))

/*
 * Writes to @uuids the mask that gives a process what it meant by @mask (NULL if unset), out of
 * the job's own GPUs. A mask that names only the job's GPUs, by machine index or UUID, is kept.
 * Any other is counted among the job's GPUs, so a script's "0" is the job's first. A mask that
 * hides everything is kept too; one that would leave nothing by accident gives all the job's GPUs.
 */
void mask_translate(const Page *page, const char *mask, char uuids[MASK_SIZE]);
