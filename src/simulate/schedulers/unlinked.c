/* Stands in for the policies that need the solvers, until those are in the build. */
#include "simulate/scheduler.h"
#include "util/error.h"

static void *create(World *world, Policy policy, const EngineOptions *options)
{
    return NULL;
}

static void on_event(void *state, SimJob *job, JobEvent event)
{
}

static bool decide(void *state, double *again_s, GError **error)
{
    return fail(error, ERROR_FAILED, "this build has no solver");
}

const Scheduler GAVEL_SCHEDULER = {
    .create = create, .destroy = g_free, .on_event = on_event, .decide = decide};
const Scheduler TENANTS_SCHEDULER = {
    .create = create, .destroy = g_free, .on_event = on_event, .decide = decide};
