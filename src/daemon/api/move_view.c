/* Puts moves into words and JSON. */
#include "daemon/api/move_view.h"

#include "daemon/moves/caps.h"
#include "daemon/moves/mover.h"
#include "daemon/schedule/schedule.h"
#include "job/job_moves.h"

static char *explain_trip(const Trip *trip)
{
    static const char *const DOINGS[N_TRIP_KINDS] = {
        [TRIP_SUSPEND] = "being suspended",
        [TRIP_RESUME] = "being resumed",
        [TRIP_MIGRATE] = "migrating",
        [TRIP_RESTART] = "stopping in order to start again",
    };
    GString *text = g_string_new(NULL);

    if (trip->failure)
        g_string_printf(text, "a move is being taken back: %s", trip->failure);
    else
        g_string_printf(text, "%s: %s", DOINGS[trip->kind], trip->reason);
    if (trip->trouble)
        g_string_append_printf(text, "; trying again, since %s", trip->trouble);
    return g_string_free(text, FALSE);
}

static char *explain_return(const Daemon *daemon, const Job *job)
{
    if (job->is_unwanted)
        return g_strdup("it is being cancelled");
    if (job_is_offered(job))
        return schedule_explain(daemon, job);
    if (job->moves.wake == WAKE_BY_HAND)
        return g_strdup(job->is_held_by_admin ? "it stays so until an administrator resumes it"
                                              : "it stays so until it is resumed");
    return g_strdup(job->moves.wake == WAKE_ON_CALL ? "its next use of the GPU brings it back"
                                                    : "it will be tried again shortly");
}

char *move_view_reason(const Daemon *daemon, const Job *job)
{
    if (job->moves.trip)
        return explain_trip(job->moves.trip);
    if (job->wants_gpus)
        return schedule_explain(daemon, job);
    if (job_is_on_standby(job) && !job->array)
        return g_strdup("it holds no GPU until it uses CUDA");
    if (job->state != JOB_SUSPENDED || job->array)
        return caps_explain(daemon->caps, job);

    char *prospect = explain_return(daemon, job);
    if (!job->moves.suspension)
        return prospect;

    char *text = g_strdup_printf("%s; %s", job->moves.suspension, prospect);
    g_free(prospect);
    return text;
}

json_t *move_view_present(const Job *job)
{
    const Trip *trip = job->moves.trip;

    if (!trip)
        return json_null();
    return json_pack("{s:i s:s s:s s:s s:s s:s?}", "number", job->moves.n_begun, "way",
                     trip_kind_name(trip->kind), "step", trip_step_name(trip->step), "cause",
                     trip->cause, "reason", trip->reason, "trouble", trip->trouble);
}

static json_t *view_ability(const Ability *ability)
{
    return json_pack("{s:b s:b s:o s:o}", "by_hand", ability->by_hand, "automatically",
                     ability->automatically, "why_not", json_from_bytes(ability->why_not), "cost_s",
                     ability->by_hand ? json_real(ability->cost_s) : json_null());
}

json_t *move_view_ways(const Daemon *daemon, const Job *job)
{
    if (job->state != JOB_RUNNING || job->n_grants == 0 || job->moves.trip)
        return json_null();

    Mobility mobility = mover_mobility(daemon, job);
    return json_pack("{s:o s:o s:o}", "suspend", view_ability(&mobility.suspend), "migrate",
                     view_ability(&mobility.migrate), "restart", view_ability(&mobility.restart));
}
