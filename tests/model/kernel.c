/* Stand-ins for what the daemon asks of the kernel: time, processes, locks, users and the disk. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "daemon/api/peer.h"
#include "driver.h"
#include "keepers.h"
#include "util/error.h"
#include "util/helper.h"
#include "util/proc.h"

#define EPOCH_S 1800000000
/* Of the clock, in one instant. */
#define MOST_READINGS 50000

STAND_IN(fchown)
STAND_IN(fcntl64)
STAND_IN(g_file_get_contents)
STAND_IN(helper_spawn)
STAND_IN(kill)
STAND_IN(lchown)
STAND_IN(peer_fill_launch)
STAND_IN(peer_identify)
STAND_IN(proc_continue)
STAND_IN(proc_read)
STAND_IN(proc_table_read)
STAND_IN(store_transact)

/* These four are defined outright, so that they hold for GLib, libevent and SQLite too. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int clock_gettime(clockid_t clock, struct timespec *time)
{
    static int64_t read_at_ns, n_readings;

    if (!world_daemon)
        return (int)syscall(SYS_clock_gettime, clock, time);
    n_readings = read_at_ns == world->now_ns ? n_readings + 1 : 0;
    read_at_ns = world->now_ns;
    require(n_readings < MOST_READINGS, "the daemon spins");
    *time = clock_timespec(world->now_ns);
    time->tv_sec += clock == CLOCK_REALTIME ? EPOCH_S + world->wall_shift_s : 0;
    return 0;
}

int gettimeofday(struct timeval *time, void *zone)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

int fsync(int fd)
{
    keepers_note_flush(fd);
    return 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

bool __wrap_store_transact(Store *store, StoreWriteFunc *write, void *data, GError **error)
{
    seam("before a commit");
    if (world->absent_since == NEVER_S && now_s() < world->disk_fails_until) {
        world->counts.failed_commits++;
        world->has_failed_commit = true;
        return fail(error, ERROR_UNAVAILABLE, "the disk is full");
    }

    bool is_done = __real_store_transact(store, write, data, error);
    require(is_done, "a commit failed: %s", error ? (*error)->message : "");
    world->has_failed_commit = false;
    seam("after a commit");
    return true;
}

gboolean __wrap_g_file_get_contents(const char *path, char **text, gsize *length, GError **error)
{
    if (g_str_has_suffix(path, "/boot_id"))
        *text = g_strdup_printf("boot-%u\n", world->boot);
    else if (strcmp(path, "/proc/meminfo") == 0)
        *text = g_strdup("MemAvailable: 200000000 kB\n");
    else
        return __real_g_file_get_contents(path, text, length, error);
    return TRUE;
}

pid_t __wrap_helper_spawn(const char *const *argv, const int *fds, int n_fds, GError **error)
{
    if (!g_str_has_suffix(argv[0], "-keeper"))
        return driver_spawn(argv[0], fds[0]);
    seam("before it starts a keeper");
    if (now_s() < world->disk_fails_until) {
        error_set(error, ERROR_FAILED, "cannot fork");
        return -1;
    }

    pid_t pid = keeper_spawn(g_ascii_strtoll(argv[1], NULL, 10), fds);
    seam("after it has started a keeper");
    return pid;
}

int __wrap_kill(pid_t pid, int number)
{
    Program *program = program_of_pid(pid);

    require(!program || !program->has_keeper, "job %ld was killed behind its keeper's back",
            program->job);
    if (program)
        program_die(program, number, between(0, 0.3));
    return 0;
}

static Proc describe(const Program *program)
{
    return (Proc){
        .pid = program->pid,
        .parent = program->has_keeper ? program->keeper : 1,
        .session = program->keeper,
        .uid = FIRST_UID + world->tickets[program->job].order.user,
        .start_ticks = (uint64_t)program->pid,
        .name = "train",
    };
}

bool __wrap_proc_read(pid_t pid, Proc *proc)
{
    const Program *program = program_of_pid(pid);

    if (program)
        *proc = describe(program);
    return program != NULL;
}

/* The model stops no process, and its pids must not be looked up in the real /proc. */
void __wrap_proc_continue(pid_t pid)
{
}

static int by_pid(const void *a, const void *b)
{
    return ((const Proc *)a)->pid - ((const Proc *)b)->pid;
}

ProcTable __wrap_proc_table_read(void)
{
    ProcTable table = {.procs = calloc(MAX_PROGRAMS, sizeof(Proc))};

    FOR_EACH_PROGRAM(program)
    {
        if (program->pid)
            table.procs[table.n_procs++] = describe(program);
    }
    qsort(table.procs, table.n_procs, sizeof(Proc), by_pid);
    return table;
}

int __wrap_fcntl64(int fd, int command, ...)
{
    struct stat status;
    va_list args;

    va_start(args, command);
    struct flock *lock = va_arg(args, void *);
    va_end(args);
    if (command != F_GETLK || fstat(fd, &status) < 0)
        return __real_fcntl64(fd, command, lock);

    lock->l_type = F_UNLCK;
    FOR_EACH_PROGRAM(program)
    {
        bool has_slot = program->cuda != PROCESS_NO_CUDA;

        if (program->page_inode == status.st_ino &&
            ((has_slot && lock->l_start == page_slot_lock(0, 0).l_start) ||
             (program->is_calling && lock->l_start == page_caller_lock(0).l_start))) {
            lock->l_type = F_WRLCK;
            lock->l_pid = program->pid;
        }
    }
    return 0;
}

/* The users are made up, and whoever runs the model is the administrator. */

bool __wrap_peer_identify(Peer *peer, int fd, Accounts *accounts, GError **error)
{
    *peer = (Peer){fd, {getpid(), world->caller, world->caller}, world->caller == geteuid()};
    return true;
}

bool __wrap_peer_fill_launch(const Peer *peer, Launch *launch, GError **error)
{
    launch->gid = peer->credentials.gid;
    return true;
}

int __wrap_fchown(int fd, uid_t owner, gid_t group)
{
    return 0;
}

int __wrap_lchown(const char *path, uid_t owner, gid_t group)
{
    return 0;
}
