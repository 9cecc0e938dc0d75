/*
 * Which stream captures are open. While one is, asking the driver about a stream can ruin it, since
 * any stream may join a capture at any moment; and a launch into a capture runs nothing.
 */
#pragma once

#include <stdbool.h>

#include "gpu/cuda_abi.h"

bool captures_are_open(void);

/* Whether work put into @stream, which is never 0, would be captured (or refused for a capture). */
bool captures_include(CUstream stream);

/* Says that @stream was destroyed, which ends a capture that began in it. */
void captures_forget(CUstream stream);
