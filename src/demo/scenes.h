/* The parts of the demo. Each runs jobs and shows what they measured; none shows a set figure. */
#pragma once

#include "demo/stage.h"

#define MAX_DEMO_GPUS 2

/* These expect one idle GPU. The last fails if the cap does not hold. */
bool scene_weights(Stage *stage, GError **error);
bool scene_limit(Stage *stage, GError **error);
bool scene_cap(Stage *stage, GError **error);

/* Expects @n_gpus idle GPUs, at most MAX_DEMO_GPUS. Fails if sharing changes a result. */
bool scene_mix(Stage *stage, unsigned n_gpus, GError **error);
