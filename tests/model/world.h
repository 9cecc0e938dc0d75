/*
 * A model of all that surrounds the daemon: the clock, the kernel, keepers and their programs, the
 * driver and the users. The daemon itself is the real one, with its store and its HTTP server.
 *
 * Each life of the daemon is a child process, so it can die at any instruction. The world is in
 * memory that those share, and so holds no pointers. Every choice comes from the world's seed.
 */
#pragma once

#include "daemon/daemon.h"
#include "daemon/keeper/protocol.h"
#include "gpu/checkpoint.h"
#include "page/layout.h"
#include "util/units.h"

/* Defines what the daemon calls in place of @name, which meson.build must list. */
#define STAND_IN(name) extern __typeof__(name) __wrap_##name, __real_##name;

#define MAX_GPUS 6
#define MAX_JOB_GPUS 2
#define MAX_PROGRAMS 64
#define MAX_JOBS 4096
#define N_USERS 3
#define FIRST_UID 60001
#define HOST_CPUS 8
#define DRIVER_BYTES (256 * MIB)
#define NEVER_S 1e18

/* What has happened, to show that a run reached it. */
/* clang-format off */
#define EVENTS(X)                                                                                  \
    X(steps) X(jobs) X(starts) X(completions) X(failures) X(cancellations) X(timeouts)             \
    X(suspensions) X(migrations) X(restarts_to_move) X(cap_growths) X(failed_checkpoints)          \
    X(gpu_losses) X(keeper_kills) X(failed_commits) X(daemon_stops) X(daemon_crashes) X(reboots)   \
    X(clock_jumps) X(rests) X(solves) X(seconds)
/* clang-format on */

typedef struct {
#define FIELD(name) int64_t name;
    EVENTS(FIELD)
#undef FIELD
} Counts;

typedef struct {
    char uuid[PAGE_UUID_SIZE];
    bool is_large;
    bool is_lost;
    bool is_unlisted;     /* the driver leaves it out, so later cards change their indices */
    bool owes_fault;      /* the next reading reports one */
    double shunned_since; /* the daemon has known since then that it takes no jobs; or NEVER_S */
    double utilisation;
} Card;

/* What a user asks for, and what the program then does. */
typedef struct {
    unsigned number; /* which is the job's name */
    unsigned user;
    unsigned n_gpus, n_cpus, retries;
    unsigned n_tasks, task_limit; /* 0 unless it is an array */
    int64_t after;                /* the job that it depends on, or 0 */
    bool after_ok;
    bool is_restartable, is_held, is_interactive;

    uint64_t bytes; /* on each GPU, half of it at first */
    double work_s, setup_s, pause_s, duty, failure_rate;
    bool ignores_term;
    uint32_t hazards;
} Order;

/* What is known of a job, apart from the daemon's books. */
typedef struct {
    bool exists;
    Order order;
    int64_t head; /* of its array, or 0 */
    bool is_head;
    JobState end; /* as it was found in the store, or JOB_PENDING while the job lasts */

    bool may_start;
    unsigned may_end_as; /* a bit for each JobState */
    unsigned n_runs, n_failures, n_doubtful_failures;
    bool has_lost_keeper;  /* in its latest run, which counts as a failure */
    bool may_be_cancelled; /* that was asked for */
    bool is_cancelled;     /* and acknowledged */
    double cancelled_at;
    bool may_be_held, is_held;
    bool is_moving, has_lost_gpu;
    double busy_s;
} Ticket;

/* A keeper and its one process. */
typedef struct {
    int64_t job; /* 0 for a free place */
    pid_t keeper, pid;
    bool has_keeper;
    KeeperRecord record;
    KeeperRecord flushed; /* what a loss of power may leave of it */
    ino_t record_inode, page_inode;
    double begins_at, dies_at, restart_at;
    int dying_status;
    double limit_s, grace_s, run_s;
    bool is_paused, is_stopping;

    ProcessState cuda;
    unsigned gpus[MAX_JOB_GPUS];
    unsigned vanished; /* a bit for each card that went from under it, which no quota counts */
    uint64_t bytes;
    double setup_s, done_s, pause_s;
    bool will_fail, is_working, is_calling;
    uint32_t n_denials;
    double frozen_s;    /* while the daemon had it down as running */
    double overslept_s; /* suspended, and kept out of the queue for no reason */
    bool is_resting;    /* after a restore that failed */
} Program;

/*
 * The least and the most that the ledger may say of a user: by all that has happened, and more
 * closely by what has happened since it was last read in this life of the daemon.
 */
typedef struct {
    double least, most;
    double near_least, near_most;
    bool is_loose; /* the next check takes what it finds */
} Bounds;

typedef struct {
    unsigned max_gpus;
    Bounds busy, reserved, started;
    double passed_over_s; /* since one of the user's jobs started, while another could have */
} UserBook;

typedef struct {
    uint64_t seed, random, digest;
    char folder[256];
    int solver_fd;
    int64_t now_ns;
    int64_t wall_shift_s;
    int64_t n_steps;
    Counts counts;

    /* How rough this world is. */
    double fault_rate, mean_work_s, half_life_s;
    unsigned most_jobs;
    bool is_calm; /* no more faults and no more jobs: all must come to an end */
    bool is_over;
    double must_end_at;

    unsigned boot;
    double absent_since; /* or NEVER_S while the daemon runs */
    unsigned fuse;       /* the daemon dies at the seam that takes this to 0 */
    double disk_fails_until, driver_hangs_until, restores_fail_until;
    bool has_failed_commit; /* since the last good one */
    double troubled_at;     /* the latest moment with a fault in force */
    double idle_since;
    pid_t last_pid;
    uid_t caller;

    unsigned n_cards;
    Card cards[MAX_GPUS];
    Program programs[MAX_PROGRAMS];
    UserBook users[N_USERS];
    unsigned n_orders;
    Order orders[MAX_JOBS];
    int64_t first_open_id, last_id;
    Ticket tickets[MAX_JOBS];
} World;

/* The stand-ins are given no context, so these are global. The daemon is the present life's. */
extern World *world;
extern const Daemon *world_daemon;

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their argument. */
#define FOR_EACH_PROGRAM(program)                                                                  \
    for (Program *program = world->programs; (program) < world->programs + MAX_PROGRAMS;           \
         (program)++)                                                                              \
        if ((program)->job)

#define FOR_EACH_OPEN_JOB(id)                                                                      \
    for (int64_t id = world->first_open_id; (id) <= world->last_id; (id)++)                        \
        if (world->tickets[id].exists && world->tickets[id].end == JOB_PENDING)
/* NOLINTEND(bugprone-macro-parentheses) */

double now_s(void);
unsigned pick(unsigned n_choices);
double between(double low, double high);
bool chance(double probability);

/* Pids that no real process has. */
pid_t new_pid(void);

/* Adds a line to the world's story, and to its digest. */
void note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Ends the run, naming the invariant that was broken. */
G_NORETURN void broken(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define require(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))

/* A place where the daemon may die. */
void seam(const char *where);

static inline uint64_t card_usable_bytes(const Card *card)
{
    return (card->is_large ? 40 : 16) * GIB - DRIVER_BYTES;
}

/* Returns the index of the card with @uuid. */
unsigned card_find(const char *uuid);
