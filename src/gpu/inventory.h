/*
 * The machine's GPUs at one moment, as the driver worker reported them. The CPUs and RAM that jobs
 * may book are Config's host_cpus and host_mem_bytes.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define INVENTORY_MAX_GPUS 64
#define INVENTORY_NVLINK_SCORE 10
#define INVENTORY_VERSION_SIZE 80
/* With a number, it stands for the UUID of a GPU that is too broken to give one. */
#define INVENTORY_UNKNOWN_UUID "unknown-"

typedef struct {
    pid_t pid;          /* perhaps of another pid namespace: never signal it */
    uint64_t mem_bytes; /* 0 where the driver does not tell */
    bool is_compute;    /* else it only draws */
} GpuProcess;

typedef struct {
    char *uuid;
    char *name;           /* as the driver gives it */
    char *model;          /* "a100" */
    char *type;           /* the model, with the size added where the machine has two sizes of it */
    char *problem;        /* why it cannot take jobs, or NULL; being drained is one reason */
    char *driver_problem; /* the reason that the driver gives, or NULL */
    char *fault;          /* a failure of the hardware that this reading has found, or NULL */
    bool is_unshareable;
    uint64_t total_bytes;
    uint64_t driver_bytes; /* the driver's reserve */
    uint64_t used_bytes;   /* without that reserve */
    double utilisation;    /* in [0, 1], or negative where the driver does not tell */
    double power_w;        /* negative where the driver does not tell */
    double energy_j;       /* since the driver was loaded; negative before Volta */
    GArray *processes;     /* GpuProcess */
} Gpu;

static inline bool gpu_is_known(const Gpu *gpu)
{
    return !g_str_has_prefix(gpu->uuid, INVENTORY_UNKNOWN_UUID);
}

typedef struct {
    char driver_version[INVENTORY_VERSION_SIZE]; /* "595.45.04", or empty */
    unsigned n_gpus;
    Gpu gpus[INVENTORY_MAX_GPUS]; /* in PCI order */
    /*
     * How well each pair is connected, the same both ways: 0 if unknown, 1 across CPU sockets, up
     * to 6 on one board, and INVENTORY_NVLINK_SCORE more for each NVLink.
     */
    uint16_t links[INVENTORY_MAX_GPUS][INVENTORY_MAX_GPUS];
} Inventory;

/* Reads a line from the worker; its report of a failure becomes @error. The caller frees it. */
Inventory *inventory_parse(const char *report, GError **error);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Gives each GPU that no longer tells who it is the UUID and name that it had in @earlier. */
void inventory_recognise(Inventory *inventory, const Inventory *earlier);

/* Returns the index of the GPU with @uuid, or -1. */
int inventory_find(const Inventory *inventory, const char *uuid);

/* Returns "a100" for "NVIDIA A100-SXM4-40GB". The caller frees it. */
char *inventory_model_of(const char *name);
