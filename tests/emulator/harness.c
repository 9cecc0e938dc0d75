/* Helpers for the driver's test cases, and the twin of their one computing kernel. */
#include "harness.h"

#include <pthread.h>
#include <string.h>

#include "twin.h"

#define ADD_NS (200 * NS_PER_US)

/* The first parameter's size and the second's alignment make the layout worth parsing. */
static const char ptx[] = ".version 6.0\n"
                          "// .entry commented_out()\n"
                          ".visible .entry add_more(.param .f32 x) { ret; }\n"
                          ".visible .entry add(.param .u8 amount, /* then, */\n"
                          "    .param .align 8 .b8 word[8]) { ret; }\n"
                          ".visible .entry spin_ns(.param .u64 ns) { ret; }\n"
                          ".visible .entry meet_peer(.param .u64 a, .param .u64 b, .param .u32 c)\n"
                          "{ ret; }\n";

TwinKernel fairslice_twin_add;
TwinDuration fairslice_twin_add_ns;

void fairslice_twin_add(const TwinLaunch *launch)
{
    uint32_t *word = launch->memory(launch, *(uint64_t *)launch->params[1], sizeof *word);

    if (word)
        *word += *(uint8_t *)launch->params[0];
}

uint64_t fairslice_twin_add_ns(const TwinLaunch *launch)
{
    return ADD_NS;
}

int run_cases(const struct CMUnitTest *cases, size_t n_cases, int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < n_cases; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0)
            return _cmocka_run_group_tests(argv[0], &cases[i], 1, NULL, NULL);
    }
    print_error("usage: %s CASE\n", argv[0]);
    return 2;
}

CUcontext new_context(CUdevice device)
{
    CUcontext context;

    OK(cuInit(0));
    OK(cuCtxCreate_v2(&context, 0, device));
    return context;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;

    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    return event;
}

void *new_pinned(size_t bytes)
{
    void *host = NULL;

    OK(cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    return host;
}

CUdeviceptr new_buffer(size_t bytes)
{
    CUdeviceptr address;

    OK(cuMemAlloc_v2(&address, bytes));
    return address;
}

CUfunction kernel(const char *name)
{
    CUmodule module;
    CUfunction function;

    OK(cuModuleLoadData(&module, ptx));
    FAILS(cuModuleGetFunction(&function, module, "commented_out"), NOT_FOUND);
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

static CUresult launch(const char *name, CUstream stream, void **params)
{
    return cuLaunchKernel(kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, params, NULL);
}

CUresult spin(CUstream stream, uint64_t ns)
{
    return launch("spin_ns", stream, (void *[]){&ns});
}

CUresult meet(CUstream stream, _Atomic uint32_t *mine, _Atomic uint32_t *theirs, uint32_t value)
{
    return launch("meet_peer", stream, (void *[]){&mine, &theirs, &value});
}

CUresult add(CUstream stream, CUdeviceptr word, uint8_t amount)
{
    return launch("add", stream, (void *[]){&amount, &word});
}

uint32_t read_word(CUdeviceptr word)
{
    uint32_t value;

    OK(cuMemcpyDtoH_v2(&value, word, sizeof value));
    return value;
}

Gate *close_gate(CUstream stream)
{
    Gate *gate = new_pinned(sizeof *gate);

    OK(meet(stream, &gate->reached, &gate->open, 1));
    return gate;
}

uint64_t used_bytes(void)
{
    size_t free_bytes, total_bytes;

    OK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    return total_bytes - free_bytes - DRIVER_RESERVE_BYTES - CONTEXT_BYTES;
}

typedef struct {
    CUresult (*function)(void *);
    void *data;
    CUcontext context;
    CUresult result;
} Errand;

static void *run_errand(void *data)
{
    Errand *errand = data;

    errand->result = cuCtxSetCurrent(errand->context) ?: errand->function(errand->data);
    return NULL;
}

CUresult in_thread(CUresult (*function)(void *), void *data)
{
    Errand errand = {function, data, NULL, CUDA_ERROR_UNKNOWN};
    pthread_t thread;

    OK(cuCtxGetCurrent(&errand.context));
    OK(pthread_create(&thread, NULL, run_errand, &errand));
    OK(pthread_join(thread, NULL));
    return errand.result;
}
