/*
 * What the driver's test cases share. Each runs on a fresh machine of "v100:2,k80".
 *
 * To be independent of the host's load, a case holds a stream with a gate, a meet_peer kernel
 * whose peer is the host, instead of counting on a kernel to last long enough.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gpu/cuda_abi.h"
#include "gpu/nvml_abi.h"
#include "machine/model.h"
#include "util/clock.h"

#define OK(call) assert_int_equal((call), 0)
#define FAILS(call, error) assert_int_equal((call), CUDA_ERROR_##error)

/* Waits for @condition. The test runner's timeout ends a wait that is in vain. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    clock_sleep_ns(100 * NS_PER_US)

/* In pinned memory. */
typedef struct {
    _Atomic uint32_t reached, open;
} Gate;

/* Runs the case that argv names. */
int run_cases(const struct CMUnitTest *cases, size_t n_cases, int argc, char **argv);

CUcontext new_context(CUdevice device);
CUstream new_stream(unsigned flags);
CUevent new_event(void);

/* Like all new memory on the emulator, these read as zeros. */
void *new_pinned(size_t bytes);
CUdeviceptr new_buffer(size_t bytes);

/* Returns a kernel of the current context. "add" adds its second parameter to a word. */
CUfunction kernel(const char *name);
CUresult spin(CUstream stream, uint64_t ns);
CUresult meet(CUstream stream, _Atomic uint32_t *mine, _Atomic uint32_t *theirs, uint32_t value);
CUresult add(CUstream stream, CUdeviceptr word, uint8_t amount);
uint32_t read_word(CUdeviceptr word);

/* Holds @stream until the host sets the gate's open to 1. */
Gate *close_gate(CUstream stream);

/* Returns the memory in use on the current context's GPU, beyond the reserve and one context. */
uint64_t used_bytes(void);

/* Runs @function in a new thread that has the current context, and returns its result. */
CUresult in_thread(CUresult (*function)(void *), void *data);
