/*
 * fairslice-probe-subject: the process that a trial moves. It stands for a job.
 *
 * Each question makes it check the data that it has and then add "bytes" more. The first also
 * gives its "mask", and whether to "fork". It answers with where it is, or with an "error".
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "gpu/errand.h"
#include "gpu/libcuda.h"
#include "util/error.h"

#define MAX_BUFFERS 4

/* A word is marked in each of the driver's pages. */
#define MARK_STRIDE_BYTES (UINT64_C(2) << 20)

typedef struct {
    CUdeviceptr addresses[MAX_BUFFERS];
    size_t sizes[MAX_BUFFERS];
    unsigned n_buffers;
    pid_t child;
    bool lacks_room;
} Subject;

static bool succeeds(Subject *subject, CUresult result, const char *what, GError **error)
{
    if (result == CUDA_SUCCESS)
        return true;

    g_autofree char *cause = libcuda_describe(result);
    subject->lacks_room =
        result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEVICE_UNAVAILABLE;
    return fail(error, ERROR_FAILED, "the probe's process cannot %s: %s", what, cause);
}

static uint32_t mark_for(CUdeviceptr address)
{
    return (uint32_t)(address / MARK_STRIDE_BYTES) * 2654435761U | 1;
}

static bool start(Subject *subject, const char *mask, GError **error)
{
    CUcontext context = NULL;

    return succeeds(subject, libcuda_open(mask), "start the driver", error) &&
           succeeds(subject, CUDA(cuDevicePrimaryCtxRetain, &context, 0), "make a context",
                    error) &&
           succeeds(subject, CUDA(cuCtxSetCurrent, context), "use its context", error);
}

static bool check_marks(Subject *subject, GError **error)
{
    for (unsigned i = 0; i < subject->n_buffers; i++) {
        for (size_t offset = 0; offset < subject->sizes[i]; offset += MARK_STRIDE_BYTES) {
            CUdeviceptr address = subject->addresses[i] + offset;
            uint32_t word = 0;

            if (!succeeds(subject, CUDA(cuMemcpyDtoH_v2, &word, address, sizeof word),
                          "read its data", error))
                return false;
            if (word != mark_for(address))
                return fail(error, ERROR_FAILED, "the probe's data came back changed");
        }
    }
    return true;
}

static bool add_buffer(Subject *subject, size_t bytes, GError **error)
{
    CUdeviceptr base = 0;

    if (bytes == 0)
        return true;
    g_assert(subject->n_buffers < MAX_BUFFERS);
    if (!succeeds(subject, CUDA(cuMemAlloc_v2, &base, bytes), "allocate", error))
        return false;
    subject->addresses[subject->n_buffers] = base;
    subject->sizes[subject->n_buffers++] = bytes;
    for (CUdeviceptr address = base; address < base + bytes; address += MARK_STRIDE_BYTES) {
        if (!succeeds(subject, CUDA(cuMemsetD32_v2, address, mark_for(address), 1), "write", error))
            return false;
    }
    return succeeds(subject, CUDA(cuCtxSynchronize, ), "finish its work", error);
}

/* Like a data loader's worker, the child inherits the driver's files and never uses them. */
static bool fork_child(Subject *subject, GError **error)
{
    pid_t parent = getpid();

    subject->child = fork();
    if (subject->child != 0)
        return subject->child > 0 || fail_errno(error, "the probe's process cannot fork");
    close(HELPER_FIRST_FD);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(EXIT_SUCCESS);
}

static json_t *answer(Subject *subject, const json_t *question)
{
    g_autoptr(GError) error = NULL;
    const char *mask = json_get_string(question, "mask");
    char text[LIBCUDA_UUID_SIZE];
    CUuuid uuid;

    if ((!mask || start(subject, mask, &error)) && check_marks(subject, &error) &&
        add_buffer(subject, (size_t)json_get_int(question, "bytes"), &error) &&
        succeeds(subject, libcuda_read_uuid(0, &uuid, text), "name its GPU", &error) &&
        (!json_is_true(json_object_get(question, "fork")) || fork_child(subject, &error)))
        return json_pack("{s:i, s:i, s:s}", "pid", getpid(), "child", subject->child, "gpu", text);
    return json_pack("{s:s, s:b}", "error", error->message, "lacks_room", subject->lacks_room);
}

int main(void)
{
    Subject subject = {0};

    /* While it is locked within a driver call, it would never notice that the socket has closed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        g_autoptr(json_t) question = errand_receive();

        if (!question)
            return EXIT_SUCCESS;
        errand_reply(answer(&subject, question));
    }
}
