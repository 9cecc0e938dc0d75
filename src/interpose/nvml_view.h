/*
 * NVML as a job sees it.
 *
 * Frameworks look up the indices that CUDA_VISIBLE_DEVICES names, so NVML must go on listing the
 * whole machine. After a move, though, those indices must give the GPUs that the job is on now. So
 * a handle in the program's hands stands for an index, not for a card, and is exchanged on its way
 * into every call. Handles from before the move follow the job in the same way.
 */
#pragma once

#include "interpose/routes.h"

/* Starts NVML for the interposer's own use. Returns whether it works. */
bool nvml_view_start(void);

/* Exchanges the handles among a call's arguments for those of the cards that they stand for. */
void nvml_view_redirect(RouteArguments arguments);

/* Returns which of the job's devices is on @card, which is a true handle, or NO_DEVICE. */
int nvml_view_device(nvmlDevice_t card);

/* Gives the true handle of the card that @device is on. Returns whether NVML could. */
bool nvml_view_card(int device, nvmlDevice_t *card);
