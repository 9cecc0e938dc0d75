/* All users can read a job's history, so these name other jobs by their ids alone. */
#include "daemon/moves/steward_reasons.h"

#include "daemon/measure/meters.h"
#include "daemon/queue/queue.h"

static JobLabel label_of(const Daemon *daemon, int64_t id)
{
    const Job *job = queue_find(daemon->queue, id);

    return job ? job_label(job) : (JobLabel){"?"};
}

static char *explain_overload(const Daemon *daemon, const Move *move, unsigned own)
{
    unsigned from = own, to = gpu_set_first(move->to);
    double from_load = meters_of_gpu(daemon->meters, from).load;
    double to_load = meters_of_gpu(daemon->meters, to).load;

    if (from_load < to_load)
        return g_strdup_printf("it makes way for a job from GPU %u, whose load is %.0f%% against "
                               "%.0f%% on GPU %u",
                               to, 100 * to_load, 100 * from_load, from);
    return g_strdup_printf("GPU %u is %s: its load is %.0f%% against %.0f%% on GPU %u", from,
                           from_load > 1 ? "overloaded" : "crowded", 100 * from_load, 100 * to_load,
                           to);
}

static char *explain_cause(const Daemon *daemon, const Move *move, unsigned gpu)
{
    JobLabel other = label_of(daemon, move->for_job);

    switch (move->cause) {
    case CAUSE_URGENT:
        return g_strdup_printf("job %s is urgent", other.text);
    case CAUSE_RESERVATION:
        return g_strdup_printf("it filled a gap, and the room is now due to job %s", other.text);
    case CAUSE_DEFRAGMENT:
        return g_strdup_printf("it joins other jobs, to open room for job %s", other.text);
    case CAUSE_SAMPLE:
        return g_strdup_printf("job %s is new, and gets a short run to show its length",
                               other.text);
    case CAUSE_SHORTER:
        return g_strdup_printf("its user's job %s will end much sooner", other.text);
    case CAUSE_PRIORITY:
        return g_strdup_printf("its user's job %s has a higher priority", other.text);
    case CAUSE_FAIR_SHARE:
        return g_strdup_printf("the user of job %s has had far less than their share", other.text);
    case CAUSE_AGEING:
        return g_strdup_printf("job %s has waited too long", other.text);
    case CAUSE_MEASURE:
        return g_strdup("its speed on another type of GPU is to be measured");
    case CAUSE_FASTER:
        return g_strdup("more work gets done with it on another type of GPU");
    case CAUSE_TYPE_SHARE:
        return g_strdup("the GPUs of each type are to follow the users' shares");
    case CAUSE_OVERLOAD:
        return explain_overload(daemon, move, gpu);
    case CAUSE_BOOKED:
        return g_strdup_printf("GPU %u is reserved; see 'fairslice reserve'", gpu);
    case CAUSE_GATHER:
        return g_strdup_printf("the load is light, so GPU %u can idle", gpu);
    case CAUSE_ROTATION:
        return g_strdup(
            "jobs take turns on the fuller GPUs, so that each gets its share by weight");
    case CAUSE_MEMORY:
        if (!move->for_job)
            return g_strdup("it needs more memory than its GPU has free");
        return g_strdup_printf("job %s needs more memory", other.text);
    case CAUSE_IDLE:
        return g_strdup("it has not used its GPU for long, and other jobs wait");
    default:
        return g_strdup(cause_name(move->cause));
    }
}

char *steward_explain(const Daemon *daemon, const Move *move)
{
    unsigned gpu = queue_find(daemon->queue, move->job)->grants[0].index;
    g_autofree char *cause = explain_cause(daemon, move, gpu);

    if (!move->partner)
        return g_steal_pointer(&cause);
    return g_strdup_printf("%s; jobs %s and %s change places, for want of memory", cause,
                           label_of(daemon, move->job).text, label_of(daemon, move->partner).text);
}
