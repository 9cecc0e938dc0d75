/* Initialisation, the lock, and the names of errors. */
#include "cuda/driver.h"

#include <pthread.h>
#include <signal.h>

#include "cuda/checkpoint.h"
#include "cuda/engine.h"
#include "util/futex.h"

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
static _Atomic uint32_t door;
static unsigned n_calls;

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

CUresult driver_check(void)
{
    REQUIRE(state == DRIVER_READY, NOT_INITIALIZED);
    REQUIRE(!calls_forbidden, NOT_PERMITTED);
    return CUDA_SUCCESS;
}

CUresult driver_enter(void)
{
    TRY(driver_check());
    for (driver_lock(); door != DOOR_OPEN; driver_lock()) {
        driver_unlock();
        REQUIRE(door != DOOR_BROKEN, UNKNOWN);
        futex_wait(&door, DOOR_CLOSED, 60 * NS_PER_S);
    }
    n_calls++;
    return CUDA_SUCCESS;
}

void driver_leave(const CUresult *entered)
{
    if (*entered == CUDA_SUCCESS) {
        n_calls--;
        driver_unlock();
    }
}

void driver_set_door(Door position)
{
    door = position;
    futex_wake(&door);
}

unsigned driver_n_calls(void)
{
    return n_calls;
}

bool driver_start_thread(void *(*run)(void *), const char *name)
{
    sigset_t blocked, before;
    pthread_t thread;

    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    bool started = pthread_create(&thread, NULL, run, NULL) == 0;

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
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
    machine_note_fork(devices_machine());
}

static void initialise(void)
{
    bool ready =
        devices_init() && pthread_atfork(NULL, NULL, on_fork) == 0 && checkpoint_server_start();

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
