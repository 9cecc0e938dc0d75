/* Follows a job's output, in constant space, and tells what fraction of the job is done. */
#pragma once

#include <stddef.h>

#include "policy/progress_line.h"

#define PROGRESS_MAX_LINE 512
#define PROGRESS_MAX_COUNTERS 16

/* The line that one stream is in the middle of. It starts as zeros. */
typedef struct {
    char text[PROGRESS_MAX_LINE];
    size_t length;
    unsigned escape; /* how far into an escape sequence it is */
    bool is_nested;  /* it moved the cursor up, as a tqdm bar within another does */
} ProgressStream;

/* A counter is known by its source and its total. */
typedef struct {
    ProgressSource source;
    double done;
    double total;
    unsigned n_advances;
    unsigned long seen_at; /* Progress.n_lines */
    double epoch;          /* in which it was last seen */
    bool needs_epoch;
    bool is_nested;
    bool has_restarted;
    bool spans_epochs;
} ProgressCounter;

/* It starts as zeros. All of it is private. */
typedef struct {
    ProgressCounter counters[PROGRESS_MAX_COUNTERS];
    ProgressCounter *outer; /* that may count the whole job */
    ProgressCounter *inner; /* that counts within the present epoch, or step of the outer one */
    unsigned long n_lines;
    bool has_epochs;
    bool counts_from_0;
    double epoch;
    double n_epochs;
    bool epoch_is_over;
} Progress;

typedef struct {
    ProgressSource source; /* PROGRESS_NONE while nothing can be trusted */
    double fraction;
    double scale; /* fractions can be compared only while this stays the same */
} ProgressReading;

/* Takes the next bytes of @stream, which may end anywhere. */
void progress_feed(Progress *progress, ProgressStream *stream, const char *bytes, size_t length);

ProgressReading progress_read(const Progress *progress);

/* Returns the fraction on the last line of a progress file that ends in @bytes, or -1. */
double progress_read_file(const char *bytes, size_t length);
