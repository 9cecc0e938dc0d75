/* The peak GPU memory of each user's earlier jobs, from which --gpu-mem auto starts. */
#pragma once

#include "daemon/daemon.h"

typedef struct Peaks Peaks;

/* Free it after the queue. */
Peaks *peaks_new(Daemon *daemon, GError **error);
void peaks_free(Peaks *peaks);

/* Returns the peak of the latest job of that user's that was like @request's, or 0. */
uint64_t peaks_find(const Peaks *peaks, uid_t uid, const Request *request);

/* Remembers the job's peak so far. */
void peaks_put(Peaks *peaks, const Job *job);
