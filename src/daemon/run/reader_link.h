/* The daemon's side of a job's progress reader. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/reader/protocol.h"

/* Starts a reader for the running @job. Returns its socket, whose closing ends it, or -1. */
int reader_link_spawn(const Daemon *daemon, const Job *job, GError **error);

/* Takes the next report, if a sound one has come. Returns false once the reader has gone. */
bool reader_link_receive(int fd, ReaderReport *report);

/* Tells the reader by how much the job's run time now lags behind the clock. */
void reader_link_set_origin(int fd, const Job *job);
