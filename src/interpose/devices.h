/*
 * Which of the job's GPUs a CUDA handle means. A "device" here is an index into the page; CUDA's
 * own numbers, which each process can reorder, are "ordinals".
 */
#pragma once

#include <stdbool.h>

#include "gpu/cuda_abi.h"

/* Not one of the job's GPUs, not a valid handle, or this process is not in a job. */
#define NO_DEVICE (-1)

/* From now on the program is shown only the ordinals below @first_hidden. */
void ordinals_hide_from(CUdevice first_hidden);
bool ordinal_is_hidden(CUdevice ordinal);

/* How many ordinals the program is shown. */
int ordinals_count(void);

int device_of_uuid(const char *uuid);
int device_of_ordinal(CUdevice ordinal);
int device_of_context(CUcontext context);
int device_of_location(const CUmemLocation *location);

/* Of the calling thread's context. */
int device_current(void);

/* Returns the ordinal of @device in this process, or -1 if it is hidden. */
CUdevice device_ordinal(int device);

/* Returns the context in which work for @stream runs, or NULL. @stream is never 0. */
CUcontext context_of_stream(CUstream stream);
