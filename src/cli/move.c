/* fairslice suspend, resume and migrate. Each begins all its moves, and then waits for them. */
#include <stdlib.h>

#include "cli/args.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "util/clock.h"
#include "util/error.h"

/* Room that a job has just left takes a moment to show as free. */
#define ROOM_PATIENCE_NS NS_PER_S
/* The daemon goes on trying a move that makes no headway, but this stops waiting. */
#define TROUBLE_PATIENCE_NS (20 * NS_PER_S)
#define STEP_MS 100
#define MAX_ATTEMPTS 5

static const char SUSPEND_DOC[] = "Move running jobs' GPU memory to host RAM and free their GPUs, "
                                  "until 'fairslice resume'. For an "
                                  "array, its running tasks.\vThe time limit stands still "
                                  "meanwhile. 'fairslice why' says whether "
                                  "a job can be suspended.";
static const char RESUME_DOC[] =
    "Let suspended jobs go on, on any GPUs that they can be restored on.\vA job that finds no room "
    "waits for its turn, and the command then fails with the reason.";
static const char MIGRATE_DOC[] =
    "Move a running job to other GPUs: alive where they are of the same type and the driver allows "
    "it, and else by a restart if the job is --restartable.\vExample:\n"
    "  fairslice migrate 12 --to 1";

static const struct argp_option MIGRATE_OPTIONS[] = {
    {"to", OPTION_TO, "GPU,...", 0, "As many GPUs as the job has, by index or UUID", 0},
    {0},
};

typedef struct {
    const Endpoint *endpoint;
    const char *verb;
    const char *goal;  /* the state that it leads to */
    const char *tasks; /* the states of an array's tasks that it applies to; or NULL */
    json_t *body;
} Errand;

/* Returns the job once it is in no move, or has been stuck in one for long. */
static json_t *await_rest(const Errand *errand, json_t *job, GError **error)
{
    g_auto(Follower) follower = follower_make(errand->endpoint, job);
    int64_t began_ns = clock_now_ns(), headway_ns = began_ns;

    for (;;) {
        const json_t *move = json_object_get(follower.job, "move");
        bool seeks_room = job_is_in_state(follower.job, "suspended") &&
                          g_strcmp0(errand->verb, "resume") == 0 &&
                          clock_now_ns() - began_ns < ROOM_PATIENCE_NS;

        if (!json_has(move, "trouble"))
            headway_ns = clock_now_ns();
        if ((!json_is_object(move) && !seeks_room) ||
            clock_now_ns() - headway_ns > TROUBLE_PATIENCE_NS)
            return follow_fetch(errand->endpoint, follower.id, error);
        if (!follower_step(&follower, STEP_MS, error))
            return NULL;
    }
}

/* A move that is under way, as the daemon's own are at any time, is waited out. */
static json_t *ask(const Errand *errand, int64_t id, GError **error)
{
    g_autofree char *path = g_strdup_printf("/v1/jobs/%" G_GINT64_FORMAT "/%s", id, errand->verb);

    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) cause = NULL;
        json_t *job = client_post(errand->endpoint, path, errand->body, &cause);

        if (job)
            return job;
        if (attempt == MAX_ATTEMPTS || !g_str_has_suffix(cause->message, "it is being moved")) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }

        g_autoptr(json_t) moving = client_get_job(errand->endpoint, id, error);
        g_autoptr(json_t) rested = moving ? await_rest(errand, moving, error) : NULL;
        if (!rested)
            return NULL;
    }
}

static const json_t *find_move(const json_t *job, int64_t number)
{
    const json_t *moves = json_object_get(job, "moves");

    for (size_t i = 0; i < json_array_size(moves); i++) {
        if (json_get_int(json_array_get(moves, i), "number") == number)
            return json_array_get(moves, i);
    }
    return NULL;
}

/* @asked is the job as the daemon gave it in answer to the request. */
static bool conclude(const Errand *errand, json_t *asked, GError **error)
{
    g_autoptr(json_t) job = await_rest(errand, asked, error);

    if (!job)
        return false;

    const json_t *move = find_move(job, json_get_int(json_object_get(asked, "move"), "number"));
    const char *failure = json_get_string(move, "failure");
    const char *reason = json_get_string(job, "reason");
    if (!failure && (move || (job_is_in_state(job, errand->goal) && !json_has(job, "move"))))
        return true;
    if (failure)
        return fail(error, ERROR_FAILED, "could not %s job %s: %s; its state is %s", errand->verb,
                    job_id_text(job).text, failure, json_get_string(job, "state"));
    return fail(error, ERROR_FAILED, "could not %s job %s%s: %s", errand->verb,
                job_id_text(job).text, job_is_over(job) ? "" : " yet",
                reason ? reason : "it has ended");
}

/* Appends @id to @ids, or those of its tasks that the errand applies to. */
static bool expand(const Errand *errand, int64_t id, GArray *ids, GError **error)
{
    g_autoptr(json_t) job = client_get_job(errand->endpoint, id, error);

    if (!job)
        return false;
    if (!errand->tasks || job_count_tasks(job) == 0) {
        g_array_append_val(ids, id);
        return true;
    }

    g_autofree char *path =
        g_strdup_printf("/v1/jobs?array=%" G_GINT64_FORMAT "&state=%s", id, errand->tasks);
    g_autoptr(json_t) tasks = client_get(errand->endpoint, path, error);
    for (size_t i = 0; i < json_array_size(tasks); i++)
        g_array_append_vals(ids, &(int64_t){json_get_int(json_array_get(tasks, i), "id")}, 1);
    return tasks && (json_array_size(tasks) > 0 ||
                     fail(error, ERROR_CONFLICT,
                          "cannot %s job %s: none of its tasks has started and not ended",
                          errand->verb, job_id_text(job).text));
}

/* Reports and clears *@error, if it is set. Returns whether it is of any use to go on. */
static bool note(GError **error, int *status)
{
    bool is_final = error_is(*error, ERROR_UNAVAILABLE);

    if (*error)
        *status = error_report(*error);
    g_clear_error(error);
    return !is_final;
}

static int run_errand(Args *args, Errand errand)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, &error);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(json_t) begun = json_array();
    int status = EXIT_SUCCESS;

    if (!endpoint || !args_resolve(args, endpoint, &error))
        return error_report(error);
    errand.endpoint = endpoint;
    for (unsigned i = 0; i < args->ids->len; i++) {
        if (!expand(&errand, args_id(args, i), ids, &error) && !note(&error, &status))
            return status;
    }
    for (unsigned i = 0; i < ids->len; i++) {
        if (json_array_append_new(begun, ask(&errand, g_array_index(ids, int64_t, i), &error)) <
                0 &&
            !note(&error, &status))
            return status;
    }
    for (size_t i = 0; i < json_array_size(begun); i++) {
        if (!conclude(&errand, json_array_get(begun, i), &error) && !note(&error, &status))
            return status;
    }
    return status;
}

int command_suspend(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_SOME, NULL, SUSPEND_DOC);

    return run_errand(
        &args, (Errand){.verb = "suspend", .goal = "suspended", .tasks = "running,suspended"});
}

int command_resume(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_SOME, NULL, RESUME_DOC);

    return run_errand(&args,
                      (Errand){.verb = "resume", .goal = "running", .tasks = "running,suspended"});
}

int command_migrate(int argc, char **argv)
{
    g_auto(Args) args = args_parse(argc, argv, IDS_ONE, MIGRATE_OPTIONS, MIGRATE_DOC);
    g_autoptr(json_t) body = args.to && *args.to ? json_pack("{s:s}", "to", args.to) : NULL;

    if (!body) {
        say("say where with --to, by the indices that 'fairslice gpus' lists");
        return EXIT_USAGE;
    }
    return run_errand(&args, (Errand){.verb = "migrate", .goal = "running", .body = body});
}
