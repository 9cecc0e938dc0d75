/*
 * spin: a known load. It launches kernels of a given length and reports how many it finished, so
 * its share of a GPU is measured without asking the scheduler.
 *
 * A batch counts as finished when the program sees that it has. Figures are for one GPU: with
 * several, each does the same work, and the one that finished least is reported.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lane.h"
#include "util/clock.h"

/* An arrival count that lets every collective pass: its GPU has no more work. */
#define DEPARTED INT32_MAX

typedef struct {
    uint64_t n_batches;
    uint64_t n_batches_in_window;
    int64_t elapsed_ns;
    int64_t window_ns;
    MemoryReport memory;
} Tally;

/* What the processes of one run share. The GPUs reach it too. */
typedef struct {
    uint32_t arrivals[MAX_GPUS];
    volatile sig_atomic_t stopping;
    Tally tallies[MAX_GPUS];
} Board;

static Board *board;

static void on_signal(int number)
{
    board->stopping = true;
}

static void sleep_until(int64_t when_ns)
{
    struct timespec when = clock_timespec(when_ns);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR) {
        if (board->stopping)
            return;
    }
}

static void announce_ready(const char *start_file)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s.%d", start_file, getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        err(1, "cannot create %s", path);
    close(fd);
}

/* Returns the time in @start_file, or 0 until its line is complete. */
static int64_t read_start_ns(const char *start_file)
{
    char line[32];
    char *end = NULL;
    int64_t start_ns = 0;
    FILE *file = fopen(start_file, "re");

    if (!file)
        return 0;
    if (fgets(line, sizeof(line), file))
        start_ns = strtoll(line, &end, 10);
    fclose(file);
    return end && *end == '\n' ? start_ns : 0;
}

/* Returns the time of the start, once it has come. */
static int64_t await_start(const char *start_file)
{
    if (start_file)
        announce_ready(start_file);
    while (start_file && !board->stopping) {
        int64_t start_ns = read_start_ns(start_file);

        if (start_ns > 0) {
            sleep_until(start_ns);
            return start_ns;
        }
        clock_sleep_ns(10 * NS_PER_MS);
    }
    return clock_now_ns();
}

/* Returns the pause after batch number @batch, and announces the phase that it begins, if any. */
static int64_t pause_for(const Options *options, uint64_t batch)
{
    uint64_t first = 0;

    for (unsigned i = 0; i < options->n_phases; i++) {
        const Phase *phase = &options->phases[i];

        if (batch == first) {
            printf("{\"demand\": %g, \"from_s\": %.3f}\n", phase->demand,
                   (double)clock_now_ns() / NS_PER_S);
            fflush(stdout);
        }
        if (batch < phase->until_batch)
            return phase->pause_ns;
        first = phase->until_batch;
    }
    return options->pause_ns;
}

static void show_progress(const Options *options, uint64_t n_batches)
{
    if (n_batches % (options->n_batches / 100 + 1) == 0 || n_batches == options->n_batches) {
        printf("step %" PRIu64 "/%" PRIu64 "\n", n_batches * options->batch,
               options->n_batches * options->batch);
        fflush(stdout);
    }
}

static Tally run_lanes(const Options *options, const Lane *lanes, unsigned n_lanes)
{
    const int64_t start_ns = await_start(options->start_file);
    const int64_t opens_ns = start_ns + options->warm_up_ns;
    const int64_t closes_ns = options->window_ns ? opens_ns + options->window_ns : INT64_MAX;
    const uint64_t most = options->n_batches ? options->n_batches : UINT64_MAX;
    Tally tally = {.memory = lanes[0].memory};
    uint64_t n_launched = 0;
    int64_t now_ns = start_ns, pause_ns = 0;

    for (;;) {
        bool more = n_launched < most && now_ns < closes_ns && !board->stopping;

        if (more && n_launched - tally.n_batches < options->queue) {
            pause_ns = pause_for(options, n_launched);
            for (unsigned i = 0; i < n_lanes; i++)
                lane_launch(&lanes[i], n_launched);
            n_launched++;
            continue;
        }
        if (tally.n_batches == n_launched)
            break;
        for (unsigned i = 0; i < n_lanes; i++)
            lane_wait(&lanes[i], tally.n_batches);
        now_ns = clock_now_ns();
        tally.n_batches++;
        if (options->shows_progress && lanes[0].gpu == 0)
            show_progress(options, tally.n_batches);
        tally.n_batches_in_window += now_ns >= opens_ns && now_ns < closes_ns;
        if (more && pause_ns > 0)
            sleep_until(now_ns + pause_ns);
    }
    tally.elapsed_ns = now_ns > start_ns ? now_ns - start_ns : 0;
    if (now_ns > opens_ns)
        tally.window_ns = (now_ns < closes_ns ? now_ns : closes_ns) - opens_ns;
    return tally;
}

/* Drives @n_lanes GPUs from this thread, and leaves its tally on the board. */
static void drive(const Options *options, unsigned first_gpu, unsigned n_lanes)
{
    static Lane lanes[MAX_GPUS];

    for (unsigned i = 0; i < n_lanes; i++)
        lane_open(&lanes[i], options, first_gpu + i);
    if (options->collective) {
        MUST(cuMemHostRegister_v2(board, sysconf(_SC_PAGESIZE),
                                  CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
        for (unsigned i = 0; i < n_lanes; i++)
            lane_join(&lanes[i], board->arrivals);
    }
    board->tallies[first_gpu] = run_lanes(options, lanes, n_lanes);
}

/* Forks a process for each GPU and waits for them, as torchrun does. Returns whether all did well.
 */
static bool drive_ranks(const Options *options)
{
    pid_t pids[MAX_GPUS];
    bool ok = true;
    int status;

    for (unsigned rank = 0; rank < options->n_gpus; rank++) {
        pids[rank] = fork();
        if (pids[rank] < 0)
            err(1, "cannot start rank %u", rank);
        if (pids[rank] == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            drive(options, rank, 1);
            exit(0);
        }
    }
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        for (unsigned rank = 0; rank < options->n_gpus; rank++) {
            if (pids[rank] != pid)
                continue;
            /* The others may have launched more batches than this one did. */
            __atomic_store_n(&board->arrivals[rank], DEPARTED, __ATOMIC_SEQ_CST);
            if (status != 0) {
                warnx("rank %u failed", rank);
                board->stopping = true;
                ok = false;
            }
        }
    }
    return ok;
}

static void print_report(const Options *options)
{
    const Tally *least = &board->tallies[0];

    for (unsigned rank = 1; options->ranks && rank < options->n_gpus; rank++) {
        if (board->tallies[rank].n_batches_in_window < least->n_batches_in_window)
            least = &board->tallies[rank];
    }
    uint64_t n_kernels = least->n_batches * options->batch;
    uint64_t n_in_window = least->n_batches_in_window * options->batch;
    double kernel_s = (double)options->kernel_ns / NS_PER_S;

    printf("{\"kernels\": %" PRIu64 ", \"work_s\": %.6f, \"elapsed_s\": %.6f, ", n_kernels,
           n_kernels * kernel_s, (double)least->elapsed_ns / NS_PER_S);
    printf("\"window_kernels\": %" PRIu64 ", \"window_work_s\": %.6f, \"window_s\": %.6f, ",
           n_in_window, n_in_window * kernel_s, (double)least->window_ns / NS_PER_S);
    if (options->fill)
        printf("\"filled_bytes\": %zu, \"refusal\": \"%s\", ", least->memory.filled_bytes,
               result_name(least->memory.refusal));
    printf("\"mem_total_bytes\": %zu}\n", least->memory.total_bytes);
}

int main(int argc, char **argv)
{
    const Options options = options_parse(argc, argv);
    const struct sigaction stop = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        err(1, "cannot map shared memory");
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop, NULL);

    if (!options.ranks)
        drive(&options, 0, options.n_gpus);
    else if (!drive_ranks(&options))
        return 1;
    print_report(&options);
    return 0;
}
