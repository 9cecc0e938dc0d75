/* The command line of spin. `spin --help` says what each field means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_GPUS 16
#define MAX_QUEUE 256
#define MAX_PHASES 64
#define MAX_SPEEDS 16

typedef enum {
    LAUNCH_PLAIN,
    LAUNCH_EX,
    LAUNCH_COOPERATIVE,
    LAUNCH_GRAPH,
} LaunchWay;

typedef enum {
    STREAM_OWN,
    STREAM_LEGACY,
    STREAM_PER_THREAD,
} StreamKind;

/* A stretch of the run with a demand of its own. */
typedef struct {
    double demand; /* the share of a GPU that it uses when alone */
    int64_t pause_ns;
    uint64_t until_batch;
} Phase;

/* How much faster the load is declared to be on one model of GPU. */
typedef struct {
    const char *model; /* it ends at the '=' */
    double factor;
} Speed;

typedef struct {
    uint64_t kernel_ns;
    Speed speeds[MAX_SPEEDS];
    unsigned n_speeds;
    bool shows_progress;
    unsigned batch;
    unsigned queue;
    int64_t pause_ns;
    Phase phases[MAX_PHASES];
    unsigned n_phases;
    LaunchWay launch;
    StreamKind stream;
    uint64_t hold_mib;
    bool fill;
    unsigned n_gpus;
    bool ranks;
    bool collective;
    uint64_t n_batches; /* 0 for no end */
    int64_t warm_up_ns;
    int64_t window_ns; /* 0 for no end */
    const char *start_file;
} Options;

/* Exits with status 2 on a wrong call. */
Options options_parse(int argc, char **argv);

/* Returns a kernel's length on the GPU that the driver calls @name. */
uint64_t options_kernel_ns(const Options *options, const char *name);
