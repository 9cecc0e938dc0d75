/* Initialisation, the lock, and the names of errors. */
#include "cuda/driver.h"

#include <pthread.h>

#include "cuda/engine.h"

typedef enum {
    DRIVER_UNINITIALISED,
    DRIVER_READY,
    DRIVER_NO_DEVICE,
    DRIVER_FORKED, /* a child of an initialised process can never use CUDA */
} DriverState;

/* It is held for well under a microsecond at a time, so spin a little before sleeping. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static _Atomic DriverState state;
static __thread bool calls_forbidden;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    unsigned bells = engine_take_bells();

    pthread_mutex_unlock(&lock);
    if (bells)
        engine_ring(bells);
}

CUresult driver_enter(void)
{
    REQUIRE(state == DRIVER_READY, NOT_INITIALIZED);
    REQUIRE(!calls_forbidden, NOT_PERMITTED);
    driver_lock();
    return CUDA_SUCCESS;
}

void driver_leave(const CUresult *entered)
{
    if (*entered == CUDA_SUCCESS)
        driver_unlock();
}

void driver_forbid_calls(void)
{
    calls_forbidden = true;
}

uint64_t driver_thread(void)
{
    static uint64_t n_threads;
    static __thread uint64_t self;

    if (!self)
        self = ++n_threads;
    return self;
}

static void on_fork(void)
{
    state = DRIVER_FORKED;
}

static void initialise(void)
{
    bool ready = devices_init() && pthread_atfork(NULL, NULL, on_fork) == 0;

    state = ready ? DRIVER_READY : DRIVER_NO_DEVICE;
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    REQUIRE(flags == 0, INVALID_VALUE);
    pthread_once(&once, initialise);
    REQUIRE(state != DRIVER_FORKED, NOT_INITIALIZED);
    REQUIRE(state == DRIVER_READY, NO_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE(version, INVALID_VALUE);
    *version = DRIVER_CUDA_VERSION;
    return CUDA_SUCCESS;
}

#define ERROR(name, text) {CUDA_##name, "CUDA_" #name, text},

static const struct {
    CUresult code;
    const char *name;
    const char *text;
} errors[] = {
#include "cuda/errors.def"
};

static CUresult describe(CUresult code, const char **description, bool by_name)
{
    REQUIRE(description, INVALID_VALUE);
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++) {
        if (errors[i].code == code) {
            *description = by_name ? errors[i].name : errors[i].text;
            return CUDA_SUCCESS;
        }
    }
    *description = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name)
{
    return describe(code, name, true);
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    return describe(code, text, false);
}
