/* What trampolines.S and routes.c agree on. */
#pragma once

/* From one trampoline to the next. */
#define TRAMPOLINE_BYTES 64
/* For functions that are newer than the lists. */
#define N_SPARE_TRAMPOLINES 256
