/* What the examples share. They are plain programs, so any failure here ends them with a message.
 */
#pragma once

#include <argp.h>
#include <stdint.h>

#include "gpu/cuda_abi.h"

#define MIB (UINT64_C(1) << 20)

/* Makes a driver call, and exits with status 1 if it fails. */
#define MUST(call) must_succeed(call, #call)
void must_succeed(CUresult result, const char *call);

/* Returns a name such as "CUDA_ERROR_OUT_OF_MEMORY". */
const char *result_name(CUresult result);

/* Makes the primary context of the visible GPU @index current, and returns it. */
CUcontext gpu_open(unsigned index);

/* Allocates @mib MiB in the current context, for as long as the program runs. */
void gpu_hold(uint64_t mib);

/* Returns a number in [-1, 1) from the top bits of Knuth's MMIX generator. Nothing is rounded. */
float draw(uint64_t *random);

/* FNV-1a. */
uint64_t checksum(const void *data, size_t n_bytes);

/* Returns the option's value @text, or exits with status 2 if it is not in [@least, @most]. */
double option_number(const struct argp_state *state, const char *text, double least, double most);

/* The same, for a whole number. */
uint64_t option_count(const struct argp_state *state, const char *text, double least, double most);
