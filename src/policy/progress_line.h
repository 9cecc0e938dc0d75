/* What one line of a job's output, or of its progress file, says about how far it has come. */
#pragma once

#include <stdbool.h>

typedef enum {
    PROGRESS_NONE,
    PROGRESS_FILE,
    PROGRESS_STEPS,
    PROGRESS_TQDM,
    PROGRESS_KERAS,
    PROGRESS_EPOCHS,
    PROGRESS_N_SOURCES,
} ProgressSource;

typedef struct {
    /* A counter, unless the source is PROGRESS_NONE. */
    ProgressSource source;
    double done;
    double total;
    bool needs_epoch; /* it counts batches, which say nothing without their epoch */

    bool has_epoch;
    double epoch;
    double n_epochs;    /* 0 if the line does not say */
    bool epoch_is_over; /* the line gives its results, or counts the finished ones */

    bool is_aside; /* it is about downloading, loading, validating or the like */
} ProgressLine;

/* @text is in lower case, without escape sequences. */
ProgressLine progress_line_parse(const char *text);

/* Reads "N/M", "N of M", "N M", "37%" or "0.37", after any words. Returns -1 for anything else. */
double progress_report_parse(const char *text);

/* Returns NULL for PROGRESS_NONE. */
const char *progress_source_name(ProgressSource source);
