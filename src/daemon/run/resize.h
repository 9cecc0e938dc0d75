/* "update --gpu-mem" for a job that runs. */
#pragma once

#include "daemon/daemon.h"

/* Fails unless the job can have the cap of @demand now. With @is_urgent it may delay others. */
bool resize_check(const Daemon *daemon, const Job *job, const Demand *demand, bool is_urgent,
                  GError **error);

/* Puts the cap of the job's request, which has passed that check, into force. */
void resize_apply(Daemon *daemon, Job *job);
