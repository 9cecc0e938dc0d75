/* Predictions from time limits. */
#include "daemon/predict.h"

double predict_run_time(const Daemon *daemon, const Job *job)
{
    return job->request.time_limit_s > 0 ? job->request.time_limit_s : -1;
}

double predict_remaining(const Daemon *daemon, const Job *job)
{
    double run_time_s = predict_run_time(daemon, job);

    return run_time_s < 0 ? -1 : MAX(job->started_at + run_time_s - job_clock(), 0);
}
