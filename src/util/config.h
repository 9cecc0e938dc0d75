/* The daemon's settings, from a file in GKeyFile syntax and from its command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CONFIG_UNSET (-1)
#define CONFIG_UNLIMITED INT32_MAX

typedef enum {
    SECTION_USER,
    SECTION_GROUP,
    SECTION_DEFAULT,
} SectionKind;

/* So many GPUs, or such a part of the managed ones. All zeros where it is left out. */
typedef struct {
    int count;
    double fraction;
} GpuShare;

/* What a [user], [group] or [default] section says. A key that it leaves out is CONFIG_UNSET. */
typedef struct {
    SectionKind kind;
    char *name; /* a name or a number; empty for the default */
    unsigned line;
    double weight;
    int max_gpus;
    int max_running;
    int max_queued;
    int max_connections;
    double default_time_s; /* these two are 0 where left out, and INFINITY for no limit */
    double max_time_s;
    GpuShare share_gpus;
} ConfigSection;

/* Which moves the daemon makes. */
typedef enum {
    MOVES_OFF,
    MOVES_MANUAL,  /* only those that someone asks for */
    MOVES_EARNED,  /* automatic ones too, as far as this machine has earned trust */
    MOVES_TRUSTED, /* automatic ones from the start */
} MovesSetting;

/* What starts this machine's jobs, if the daemon does not. */
typedef enum {
    CLUSTER_NONE,
    CLUSTER_SLURM,
    CLUSTER_KUBERNETES,
} ClusterSetting;

/* A value of --gpu-mem. All zeros asks for whole GPUs. */
typedef struct {
    bool is_auto;
    uint64_t bytes;
    double fraction;
} GpuMemSetting;

/* A reload changes the fields in place, so keep the Config and none of its strings. */
typedef struct {
    char *socket;               /* NULL until set; see places.h for the defaults */
    char *state_dir;            /* likewise */
    char *page_dir;             /* likewise */
    char *note;                 /* shown with the GPUs, or NULL */
    char *emulate;              /* read by "fairslice daemon" alone, or NULL */
    char *admin_group;          /* a name or a number, or NULL */
    unsigned admin_group_line;  /* where the file sets it */
    char *on_job_end;           /* a command for /bin/sh, or NULL */
    GPtrArray *job_env;         /* "NAME=VALUE", set in every job */
    GPtrArray *job_env_prepend; /* "NAME=ENTRY", put first in a colon-separated variable */
    double end_command_timeout_s;
    ClusterSetting cluster;
    char *node_name; /* in Slurm, or NULL for the short host name */
    MovesSetting moves;
    double restart_grace_s;
    double restart_cost_s; /* for a program to start and load, which cannot be told from outside */
    double kill_grace_s;
    double driver_timeout_s;
    double client_timeout_s;
    double usage_half_life_s;
    double keep_jobs_s; /* after they end; INFINITY for ever */
    double keep_logs_s; /* likewise */
    int host_cpus;      /* that jobs may book; by default the machine's */
    uint64_t host_mem_bytes;
    uint64_t max_log_bytes;  /* for each job */
    uint64_t min_free_bytes; /* that logs leave on their disk; 0 to go by its size */
    uint64_t max_request_bytes;
    uint64_t max_buffered_bytes;
    bool balances; /* these four allow the automatic moves of each kind */
    bool gathers;
    bool rotates;
    bool preempts;
    double cool_down_s; /* these are 0 for the policy's own; see policy/tuning.h */
    double sample_s;
    double turn_s;
    double idle_s;
    double settle_s;
    double round_s;
    char *share_policy; /* NULL for the default */
    GpuMemSetting default_gpu_mem;
    GpuMemSetting interactive_gpu_mem;
    double interactive_time_s; /* INFINITY for the user's default */
    double short_time_s;
    char *managed_gpus;  /* see gpu_list.h; NULL for all */
    char *kept_gpus;     /* NULL for none */
    char *on_bypass;     /* a command for /bin/sh, or NULL */
    GPtrArray *sections; /* ConfigSection, in the file's order; see daemon/shares/accounts.h */
} Config;

/* Returns the defaults. The caller frees them. */
Config *config_new(void);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* Sets one key of [daemon], or adds one entry to a list. */
bool config_set(Config *config, const char *key, const char *value, GError **error);

/* Applies the file at @path. An error names the line. */
bool config_load(Config *config, const char *path, GError **error);

/* Reads "auto", "whole", a size or a percentage. */
bool gpu_mem_parse(const char *text, GpuMemSetting *setting, GError **error);

/* For the reader of files: whether @key of [daemon] takes a list, and the keys of a section. */
bool config_key_is_list(const char *key);
bool config_section_set(ConfigSection *section, const char *key, const char *value, GError **error);

/* Adds a section with no key set, which @config owns. */
ConfigSection *config_add_section(Config *config, SectionKind kind, const char *name,
                                  unsigned line);
