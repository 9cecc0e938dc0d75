/*
 * What passes between the daemon and a keeper. Needs libc alone.
 *
 * The keeper holds a FIFO open for as long as it lives. Through it any daemon, now or after a
 * restart, sends commands and learns that the keeper has gone, with no pid to go stale. The
 * keeper's record then tells what became of the job. A keeper outlives upgrades of the daemon, so
 * commands and records only ever grow into their spare bytes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "job/console_protocol.h"

/* The descriptors that a keeper starts with. */
enum {
    KEEPER_FD_PLAN = 3,
    KEEPER_FD_COMMANDS,
    KEEPER_FD_RECORD,
    KEEPER_FD_STDOUT_LOG, /* /dev/null where the plan names a file instead */
    KEEPER_FD_STDERR_LOG,
    KEEPER_FD_CONSOLE, /* a socket that listens, unless the input is INPUT_NONE */
    KEEPER_FD_END,
};

#define KEEPER_PLAN_VERSION 5
#define KEEPER_N_LIMITS 16

typedef struct {
    uint32_t n_limits;
    struct rlimit limits[KEEPER_N_LIMITS]; /* by resource number */
} KeeperLimits;

/*
 * How to start the program. After it come n_groups of gid_t, and then strings that end in NUL:
 * those of KeeperString, n_args arguments and n_variables variables.
 */
typedef struct {
    uint32_t version;
    uint32_t uid;
    uint32_t gid;
    uint32_t umask;
    uint32_t n_groups;
    uint32_t n_args;
    uint32_t n_variables;
    uint32_t merges_output; /* stderr goes where stdout goes */
    int64_t time_limit_ns;  /* 0 for none */
    int64_t grace_ns;
    int64_t shutdown_grace_ns; /* after the keeper itself has got SIGTERM */
    uint32_t appends[2]; /* to the named files for stdout and stderr, which are otherwise emptied */
    int32_t warning_signal;      /* 0 for none */
    uint32_t folder_is_optional; /* if it cannot be entered, the program runs in / */
    int64_t warning_lead_ns;
    uint64_t mem_limit_bytes; /* 0 for none */
    uint64_t max_log_bytes;
    uint64_t min_free_bytes; /* on the logs' disk; 0 to go by its size */
    uint32_t input;          /* an Input */
    uint16_t n_rows;         /* of a terminal */
    uint16_t n_columns;
    KeeperLimits limits;
} KeeperPlan;

/* All but the folder may be empty. */
typedef enum {
    KEEPER_STRING_FOLDER,
    KEEPER_STRING_STDOUT,
    KEEPER_STRING_STDERR,
    KEEPER_STRING_PAGE,       /* the program must be able to write to it */
    KEEPER_STRING_INTERPOSER, /* and to read this */
    KEEPER_STRING_RUNTIME,    /* "RUNTIME rm --force CONTAINER" runs once all else has ended */
    KEEPER_STRING_CONTAINER,
    KEEPER_N_STRINGS,
} KeeperString;

typedef enum {
    KEEPER_CANCEL = 1,    /* SIGTERM to every process, and SIGKILL after the grace period */
    KEEPER_INTERRUPT = 2, /* SIGINT to the program's process group, as from a terminal */
    KEEPER_SET_TIME_LIMIT = 3,
    KEEPER_PAUSE = 4, /* the time limit stands still, and the memory limit is wider */
    KEEPER_GO_ON = 5,
    KEEPER_RESTART = 6,     /* the warning signal or else SIGTERM, and SIGKILL after grace_ns */
    KEEPER_KILL_HARMED = 7, /* at once, lest it save what it can no longer read */
} KeeperVerb;

typedef struct {
    uint32_t verb;
    uint32_t spare;
    union {
        int64_t time_limit_ns; /* from the start, without pauses; 0 for none */
        uint64_t image_bytes;  /* GPU memory that a paused job may hold in host RAM */
        int64_t grace_ns;
    };
} KeeperCommand;

typedef enum {
    KEEPER_UNSTARTED, /* the program was certainly not started */
    KEEPER_STARTED,
    KEEPER_ENDED, /* and no process of the job is left */
} KeeperPhase;

typedef enum {
    KEEPER_CAUSE_NONE, /* the program ended by itself */
    KEEPER_CAUSE_CANCELLED,
    KEEPER_CAUSE_INTERRUPTED,
    KEEPER_CAUSE_TIME_LIMIT,
    KEEPER_CAUSE_TERMINATED, /* the keeper got SIGTERM, as at shutdown */
    KEEPER_CAUSE_NO_START,
    KEEPER_CAUSE_MEMORY,
    KEEPER_CAUSE_WARNING, /* the signal before the time limit ended the program */
    KEEPER_CAUSE_RESTART, /* it was asked to stop, so as to start again */
    KEEPER_CAUSE_HARMED,
} KeeperCause;

/*
 * Written in place and within one sector, so neither a crash nor a full disk can tear it. It has no
 * bool, so that any bytes can be read as one.
 */
typedef struct {
    uint32_t phase;
    uint32_t cause;
    int32_t keeper_pid;
    int32_t program_pid;
    uint64_t program_start_ticks;
    int64_t ended_at_us; /* since the epoch */
    uint64_t lost_output_bytes;
    int32_t wait_status;
    uint32_t n_restarts; /* the job's, which tells this record from an earlier start's */
    uint64_t mem_bytes;  /* for KEEPER_CAUSE_MEMORY */
    uint8_t reached_max_log;
    uint8_t followed_interrupt; /* the program ended soon after one, so it may have obeyed */
    int64_t ended_ns; /* on the monotonic clock, which nobody sets; 0 from an older keeper */
    uint8_t spare[55];
    uint8_t is_unwanted; /* it was cancelled; the daemon writes this, and the keeper never */
    char message[384];   /* for KEEPER_CAUSE_NO_START */
} KeeperRecord;

_Static_assert(sizeof(KeeperRecord) == 512, "a record is one sector");
