/*
 * The daemon's hold on one job's page (see layout.h).
 *
 * The job can write anything into the file, and even shorten it. So the terms are kept on this
 * side too, and nothing that is read from the page can crash or block the reader.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "page/layout.h"

/* One of a job's GPUs. */
typedef struct {
    const char *uuid;   /* as NVML prints it: "GPU-" and 36 characters */
    unsigned index;     /* its position in PCI order, which CUDA_VISIBLE_DEVICES names */
    uint64_t cap_bytes; /* 0 when the job has the GPU to itself */
} PageGpu;

/* What a job is held to. */
typedef struct {
    unsigned n_gpus;
    PageGpu gpus[PAGE_MAX_DEVICES];
    double gpu_limit; /* the ceiling on GPU time, in (0, 1]; 0 for none */
} PageTerms;

/* What a job has used, by its own account. */
typedef struct {
    uint64_t mem_bytes[PAGE_MAX_DEVICES]; /* now, over its live processes, in the terms' order */
    uint64_t peak_bytes;                  /* the most that it ever held on one GPU */
    uint64_t n_refusals;                  /* allocations refused at the cap */
    uint64_t n_unknown_entries;           /* driver functions too new for the interposer to wrap */
    double gpu_time_s;                    /* since it started, summed over its GPUs */
} PageUsage;

typedef struct JobPage JobPage;

/* Makes the page at @path, replacing any, for @owner alone. The caller frees it. */
JobPage *job_page_create(const char *path, const PageTerms *terms, uid_t owner, GError **error);

/* Maps the page that an earlier daemon made with the same @terms. The caller frees it. */
JobPage *job_page_open(const char *path, const PageTerms *terms, GError **error);

/* Unmaps the page and leaves its file. The arbiter must not hold it any more. */
void job_page_free(JobPage *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobPage, job_page_free)

/* Reads the job's usage. It costs a system call for each of the job's CUDA processes. */
PageUsage job_page_usage(const JobPage *page);

/*
 * Returns the pids (pid_t), as this process sees them, of the live processes that the interposer
 * holds to this page. A process takes its slot before it makes a context. The caller frees it.
 */
GArray *job_page_pids(const JobPage *page);

/* The mapping, whose contents are not to be trusted, and the terms, which are. */
Page *job_page_shared(const JobPage *page);
const PageTerms *job_page_terms(const JobPage *page);
