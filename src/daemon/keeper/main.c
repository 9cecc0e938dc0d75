/*
 * fairslice-keeper owns one job's processes, so that the job does not depend on the daemon.
 *
 * It is a subreaper, so every process that the job starts stays its descendant. It holds the time
 * and memory limits, copies output to the logs, and exits only when no process is left and the
 * result is on disk. Output goes through pipes: a script that writes to /dev/stderr would empty a
 * log file, and a full disk would fail the job's writes.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "daemon/keeper/console.h"
#include "daemon/keeper/logs.h"
#include "daemon/keeper/processes.h"
#include "daemon/keeper/program.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/proc.h"

#define NEVER INT64_MAX
#define N_OWN_FDS (N_STREAMS + 2)
/* For processes that are still there when the program has ended by itself. */
#define STRAGGLER_GRACE_NS (2 * NS_PER_S)
#define RECORD_RETRY_NS (100 * NS_PER_MS)
#define KILL_INTERVAL_NS (100 * NS_PER_MS)
#define MEMORY_INTERVAL_NS (250 * NS_PER_MS)
#define MEMORY_RECHECK_NS (50 * NS_PER_MS)
/* Measuring takes at most this part of a CPU, however large the job is. */
#define MEMORY_DUTY_DIVISOR 50
/*
 * The daemon commits a job's end within moments. Flushing the record as well would double the cost
 * of a short job, to save little work in a loss of power.
 */
#define UNFLUSHED_RUN_NS NS_PER_S

typedef struct {
    Program program;
    KeeperRecord record;
    Logs logs;
    Console console;
    int signal_fd;
    int report_fd;
    int output_fds[N_STREAMS];
    int64_t deadline_ns; /* the time limit; or, once stopping, the next SIGKILL */
    int64_t started_ns;  /* later by the length of each pause */
    int64_t limit_ns;
    int64_t paused_ns;  /* since when, or 0 */
    int64_t restart_ns; /* when the grace for a restart is over, or 0 */
    uint64_t image_bytes;
    int64_t warning_ns;
    int64_t memory_check_ns;
    int64_t interrupt_expires_ns; /* a later end is not put down to it */
    bool was_over_memory;
    bool is_stopping;
    bool program_has_ended;
    bool was_warned;
    bool was_interrupted;
} Keeper;

static bool save_record(const Keeper *keeper)
{
    const ssize_t length = offsetof(KeeperRecord, is_unwanted);

    return pwrite(KEEPER_FD_RECORD, &keeper->record, length, 0) == length;
}

static bool save_message(const KeeperRecord *record)
{
    return pwrite(KEEPER_FD_RECORD, record->message, sizeof record->message,
                  offsetof(KeeperRecord, message)) == sizeof record->message;
}

/* The daemon marks a cancel in the record, which is not lost when the FIFO is full. */
static bool is_unwanted(void)
{
    uint8_t mark = 0;

    return pread(KEEPER_FD_RECORD, &mark, 1, offsetof(KeeperRecord, is_unwanted)) == 1 && mark;
}

static void stop(Keeper *keeper, KeeperCause cause, int64_t grace_ns)
{
    if (keeper->is_stopping)
        return;
    keeper->is_stopping = true;
    keeper->record.cause = cause;
    keeper->deadline_ns = clock_now_ns() + grace_ns;
    keeper->warning_ns = NEVER;
    save_record(keeper);
    processes_signal(SIGTERM);
    /* A shell at a terminal ignores that. */
    if (keeper->console.terminal_fd >= 0 && !keeper->program_has_ended &&
        process_ignores(keeper->record.program_pid, SIGTERM))
        kill(keeper->record.program_pid, SIGHUP);
    processes_continue();
}

static void kill_now(Keeper *keeper, KeeperCause cause)
{
    processes_signal(SIGKILL);
    stop(keeper, cause, 0);
    keeper->deadline_ns = clock_now_ns();
}

/* Returns whether any process of the job is left. */
static bool reap(Keeper *keeper)
{
    int status = 0;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == keeper->record.program_pid && !keeper->program_has_ended) {
            keeper->record.wait_status = status;
            keeper->record.followed_interrupt = clock_now_ns() < keeper->interrupt_expires_ns;
            keeper->program_has_ended = true;
        }
    }
    return pid == 0;
}

static void set_deadlines(Keeper *keeper)
{
    const KeeperPlan *plan = keeper->program.plan;
    bool counts = keeper->limit_ns && !keeper->paused_ns;

    if (keeper->is_stopping)
        return;
    keeper->deadline_ns = counts ? keeper->started_ns + keeper->limit_ns : NEVER;
    keeper->warning_ns = counts && plan->warning_signal && !keeper->was_warned
                             ? keeper->deadline_ns - plan->warning_lead_ns
                             : NEVER;
}

/* The warning is given once for each limit, at once if its time has passed. */
static void set_time_limit(Keeper *keeper, int64_t limit_ns)
{
    if (!keeper->is_stopping && limit_ns != keeper->limit_ns)
        keeper->was_warned = false;
    keeper->limit_ns = limit_ns;
    set_deadlines(keeper);
}

static void set_paused(Keeper *keeper, bool is_paused, uint64_t image_bytes)
{
    int64_t now_ns = clock_now_ns();

    if (keeper->paused_ns)
        keeper->started_ns += now_ns - keeper->paused_ns;
    keeper->paused_ns = is_paused ? now_ns : 0;
    keeper->image_bytes = image_bytes;
    set_deadlines(keeper);
}

/* A daemon that takes over asks again, which must not signal a program that is saving. */
static void ask_to_restart(Keeper *keeper, int64_t grace_ns)
{
    int number = keeper->program.plan->warning_signal;

    if (keeper->restart_ns || keeper->is_stopping || !reap(keeper) || keeper->program_has_ended)
        return;
    keeper->restart_ns = clock_now_ns() + grace_ns;
    processes_warn(number ? number : SIGTERM, keeper->record.program_pid);
}

/* It takes two readings in a row, as pages count twice while a process forks or exits. */
static void check_memory(Keeper *keeper)
{
    int64_t began_ns = clock_now_ns();

    if (began_ns < keeper->memory_check_ns)
        return;

    uint64_t bytes =
        processes_excess_memory(keeper->program.plan->mem_limit_bytes + keeper->image_bytes);
    int64_t rest_ns = (clock_now_ns() - began_ns) * MEMORY_DUTY_DIVISOR;
    if (rest_ns < MEMORY_INTERVAL_NS)
        rest_ns = MEMORY_INTERVAL_NS;
    keeper->memory_check_ns = clock_now_ns() + (bytes ? MEMORY_RECHECK_NS : rest_ns);
    if (bytes && keeper->was_over_memory) {
        /* With no grace, in which it could take the rest of the host's. */
        keeper->record.mem_bytes = bytes;
        kill_now(keeper, KEEPER_CAUSE_MEMORY);
        keeper->memory_check_ns = NEVER;
    }
    keeper->was_over_memory = bytes > 0;
}

/* Copies one piece of output to its log. Returns whether there was one. */
static bool relay(Keeper *keeper, int stream)
{
    char piece[1 << 16];
    ssize_t length = read(keeper->output_fds[stream], piece, sizeof piece);

    if (length == 0 || (length < 0 && errno == EIO))
        fd_close(&keeper->output_fds[stream]);
    if (length <= 0)
        return false;
    logs_write(&keeper->logs, keeper->program.plan, &keeper->record, stream, piece, (size_t)length);
    console_note_output(&keeper->console);
    return true;
}

/* With @is_sent, the terminal has sent the signal. */
static void interrupt(Keeper *keeper, bool is_sent)
{
    if (keeper->program_has_ended) {
        keeper->record.followed_interrupt = true;
        return;
    }
    keeper->was_interrupted = true;
    if (!process_ignores(keeper->record.program_pid, SIGINT))
        keeper->interrupt_expires_ns = clock_now_ns() + keeper->program.plan->grace_ns;
    if (!is_sent)
        kill(-keeper->record.program_pid, SIGINT);
}

static void heed_console(Keeper *keeper, unsigned news)
{
    if (news & (CONSOLE_NEWS_INTERRUPT | CONSOLE_NEWS_CTRL_C))
        interrupt(keeper, !(news & CONSOLE_NEWS_INTERRUPT));
    if (news & CONSOLE_NEWS_ABANDONED)
        kill_now(keeper, KEEPER_CAUSE_CANCELLED);
}

static void obey(Keeper *keeper)
{
    KeeperCommand command;
    struct signalfd_siginfo info;
    int64_t grace_ns = keeper->program.plan->grace_ns;

    while (read(KEEPER_FD_COMMANDS, &command, sizeof command) == sizeof command) {
        if (command.verb == KEEPER_CANCEL || is_unwanted())
            stop(keeper, KEEPER_CAUSE_CANCELLED, grace_ns);
        if (command.verb == KEEPER_SET_TIME_LIMIT)
            set_time_limit(keeper, command.time_limit_ns);
        if (command.verb == KEEPER_INTERRUPT)
            interrupt(keeper, false);
        if (command.verb == KEEPER_PAUSE || command.verb == KEEPER_GO_ON)
            set_paused(keeper, command.verb == KEEPER_PAUSE, command.image_bytes);
        if (command.verb == KEEPER_RESTART)
            ask_to_restart(keeper, command.grace_ns);
        if (command.verb == KEEPER_KILL_HARMED)
            kill_now(keeper, KEEPER_CAUSE_HARMED);
    }
    while (read(keeper->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGTERM)
            stop(keeper, KEEPER_CAUSE_TERMINATED, keeper->program.plan->shutdown_grace_ns);
    }
}

static int64_t restart_due_ns(const Keeper *keeper)
{
    return keeper->restart_ns && !keeper->is_stopping ? keeper->restart_ns : NEVER;
}

static void meet_deadline(Keeper *keeper)
{
    if (clock_now_ns() >= restart_due_ns(keeper))
        stop(keeper, KEEPER_CAUSE_RESTART, 0);
    if (clock_now_ns() >= keeper->warning_ns) {
        keeper->warning_ns = NEVER;
        keeper->was_warned = true;
        processes_warn(keeper->program.plan->warning_signal, keeper->record.program_pid);
    }
    if (clock_now_ns() < keeper->deadline_ns)
        return;
    if (keeper->is_stopping) {
        /* Again and again, since a process may fork while the list is read. */
        processes_signal(SIGKILL);
        keeper->deadline_ns = clock_now_ns() + KILL_INTERVAL_NS;
    } else {
        stop(keeper, KEEPER_CAUSE_TIME_LIMIT, keeper->program.plan->grace_ns);
    }
}

static void keep(Keeper *keeper)
{
    while (reap(keeper)) {
        struct pollfd fds[N_OWN_FDS + CONSOLE_N_FDS] = {
            {.fd = keeper->output_fds[0], .events = POLLIN},
            {.fd = keeper->output_fds[1], .events = POLLIN},
            {.fd = KEEPER_FD_COMMANDS, .events = POLLIN},
            {.fd = keeper->signal_fd, .events = POLLIN},
        };

        /* A wrapper may die of the signal while what it started is still saving. */
        if (keeper->program_has_ended && keeper->restart_ns)
            stop(keeper, KEEPER_CAUSE_RESTART, keeper->restart_ns - clock_now_ns());
        if (keeper->program_has_ended)
            stop(keeper, KEEPER_CAUSE_NONE, STRAGGLER_GRACE_NS);
        check_memory(keeper);
        meet_deadline(keeper);

        int64_t next_ns = min_ns(min_ns(keeper->deadline_ns, restart_due_ns(keeper)),
                                 min_ns(keeper->warning_ns, keeper->memory_check_ns));
        next_ns = min_ns(next_ns, keeper->console.due_ns);
        console_watch(&keeper->console, fds + N_OWN_FDS);

        int64_t wait_ns = next_ns - clock_now_ns();
        struct timespec timeout = clock_timespec(wait_ns > 0 ? wait_ns : 0);
        ppoll(fds, sizeof fds / sizeof *fds, next_ns == NEVER ? NULL : &timeout, NULL);
        for (int stream = 0; stream < N_STREAMS; stream++) {
            if (fds[stream].revents)
                relay(keeper, stream);
        }
        heed_console(keeper, console_serve(&keeper->console, fds + N_OWN_FDS));
        obey(keeper);
    }
    for (int stream = 0; stream < N_STREAMS; stream++) {
        while (relay(keeper, stream))
            continue;
    }
}

/*
 * A job without a record counts as failed, and may be run again. So this waits for a disk that
 * fails, or that is full and copies on write, unless the machine is shutting down.
 */
static bool save_patiently(const Keeper *keeper)
{
    const KeeperRecord *record = &keeper->record;
    sigset_t pending;

    while ((*record->message && !save_message(record)) || !save_record(keeper)) {
        if (record->cause == KEEPER_CAUSE_TERMINATED ||
            (sigpending(&pending) == 0 && sigismember(&pending, SIGTERM)))
            return false;
        clock_sleep_ns(RECORD_RETRY_NS);
    }
    return true;
}

/* The job's user must own the pipe in order to open it again as /dev/stdout. */
static bool make_pipe(const KeeperPlan *plan, int *read_fd, int *write_fd)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *read_fd = ends[0];
    *write_fd = ends[1];
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
           (plan->uid == geteuid() || fchown(ends[1], plan->uid, plan->gid) == 0);
}

static bool make_stdout(Keeper *keeper, int stdin_fd, int *stdout_fd)
{
    if (keeper->console.terminal_fd < 0)
        return make_pipe(keeper->program.plan, &keeper->output_fds[0], stdout_fd);
    keeper->output_fds[0] = fcntl(keeper->console.terminal_fd, F_DUPFD_CLOEXEC, 0);
    *stdout_fd = fcntl(stdin_fd, F_DUPFD_CLOEXEC, 0);
    return keeper->output_fds[0] >= 0 && *stdout_fd >= 0;
}

static bool start(Keeper *keeper)
{
    const KeeperPlan *plan = keeper->program.plan;
    auto_fd int stdin_fd = -1;
    auto_fd int stdout_fd = -1;
    auto_fd int stderr_fd = -1;
    auto_fd int report_fd = -1;
    sigset_t signals;
    Proc proc;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    keeper->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    keeper->record.phase = KEEPER_STARTED;
    if (keeper->signal_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        !console_open(&keeper->console, plan, &stdin_fd) ||
        !make_stdout(keeper, stdin_fd, &stdout_fd) ||
        !make_pipe(plan, &keeper->output_fds[1], &stderr_fd) ||
        !make_pipe(plan, &keeper->report_fd, &report_fd) || !save_patiently(keeper))
        return false;

    pid_t pid = fork();
    if (pid < 0)
        return false;
    if (pid == 0)
        program_become(&keeper->program, stdin_fd, stdout_fd, stderr_fd, report_fd);

    /* The child does this too; whichever comes first, the group exists before it is signalled. */
    if (plan->input != INPUT_TERMINAL)
        setpgid(pid, pid);
    keeper->record.program_pid = pid;
    keeper->record.program_start_ticks = proc_read(pid, &proc) ? proc.start_ticks : 0;
    keeper->started_ns = clock_now_ns();
    keeper->memory_check_ns =
        plan->mem_limit_bytes ? keeper->started_ns + MEMORY_INTERVAL_NS : NEVER;
    set_time_limit(keeper, plan->time_limit_ns);
    save_record(keeper);
    return true;
}

/* A shell reports its child's death by a signal as an exit status. */
static bool died_of(int status, int number)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) == number : WEXITSTATUS(status) == 128 + number;
}

static void find_cause(Keeper *keeper)
{
    KeeperRecord *record = &keeper->record;
    int status = record->wait_status;
    bool is_unexplained = record->cause == KEEPER_CAUSE_NONE;

    if (read(keeper->report_fd, record->message, sizeof record->message - 1) > 0)
        record->cause = KEEPER_CAUSE_NO_START;
    else if (is_unexplained && keeper->was_interrupted && died_of(status, SIGINT))
        record->cause = KEEPER_CAUSE_INTERRUPTED;
    else if (is_unexplained && keeper->restart_ns)
        record->cause = KEEPER_CAUSE_RESTART;
    else if (is_unexplained && keeper->was_warned &&
             died_of(status, keeper->program.plan->warning_signal))
        record->cause = KEEPER_CAUSE_WARNING;
}

static void fail_to_start(KeeperRecord *record, const char *why)
{
    record->cause = KEEPER_CAUSE_NO_START;
    record->wait_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    snprintf(record->message, sizeof record->message, "cannot start the job: %s", why);
}

int main(void)
{
    Keeper keeper = {0};
    struct timeval now;

    if (fcntl(KEEPER_FD_END - 1, F_GETFD) < 0) {
        fputs("fairslice-keeper is for the daemon to start; see fairslice --help\n", stderr);
        return 2;
    }
    /* Whoever reads the daemon's stderr to its end should not have to wait for the job. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    /* The daemon has written which start of the job this is. */
    if (pread(KEEPER_FD_RECORD, &keeper.record, sizeof keeper.record, 0) < 0)
        return EXIT_FAILURE;
    keeper.record.keeper_pid = getpid();

    if (!program_load(&keeper.program, KEEPER_FD_PLAN)) {
        fail_to_start(&keeper.record, "fairslice was upgraded; restart the daemon");
    } else if (!start(&keeper)) {
        fail_to_start(&keeper.record, strerror(errno));
    } else {
        keep(&keeper);
        program_remove_container(&keeper.program);
        find_cause(&keeper);
    }
    program_clear(&keeper.program);

    gettimeofday(&now, NULL);
    keeper.record.ended_at_us = now.tv_sec * INT64_C(1000000) + now.tv_usec;
    keeper.record.ended_ns = clock_now_ns();
    keeper.record.phase = KEEPER_ENDED;
    if (!save_patiently(&keeper))
        return EXIT_FAILURE;
    if (clock_now_ns() - keeper.started_ns > UNFLUSHED_RUN_NS && fsync(KEEPER_FD_RECORD) < 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
