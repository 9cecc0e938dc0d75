/* What cuInit needs to know beforehand. */
#pragma once

/* Says that NVIDIA's runtime is at work in this process: nothing else asks for export tables. */
void init_note_runtime(void);
