/* Jobs and launches on disk. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* util/error.h has its own */

#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "daemon/store/store.h"
#include "daemon/store/store_count.h"
#include "util/error.h"

static int set_up(void **state)
{
    return close(g_file_open_tmp("fairslice-store-XXXXXX", (char **)state, NULL));
}

static int tear_down(void **state)
{
    g_autofree char *path = *state;
    g_autofree char *count = g_strconcat(path, STORE_COUNT_SUFFIX, NULL);

    unlink(count);
    return unlink(path);
}

static void run_sql(const char *path, const char *sql)
{
    sqlite3 *db = NULL;

    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static Job *make_job(int64_t id, JobState state)
{
    Job *job = job_new();

    job->id = id;
    job->name = g_strdup("train");
    job->state = state;
    job->submitted_at = 100.5;
    job->ended_at = job_has_ended(job) ? 200.25 : 0;
    assert_true(request_from_json(&job->request, NULL, NULL));
    return job;
}

static bool put_all(Store *store, void *data, GError **error)
{
    const GPtrArray *jobs = data;

    for (unsigned i = 0; i < jobs->len; i++) {
        if (!store_put_job(store, jobs->pdata[i], error))
            return false;
    }
    return true;
}

/* Takes the NULL-terminated @jobs. */
static bool save(const char *path, Job *const *jobs)
{
    g_autoptr(Store) store = store_open(path, NULL);
    g_autoptr(GPtrArray) batch = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);

    for (; *jobs; jobs++)
        g_ptr_array_add(batch, *jobs);
    return store_transact(store, put_all, batch, NULL);
}

static void note_id(Job *job, void *ids)
{
    g_string_append_printf(ids, "%d ", (int)job->id);
    job_free(job);
}

static void assert_ids(const char *path, bool with_ended, const char *expected)
{
    g_autoptr(Store) store = store_open(path, NULL);
    g_autoptr(GString) ids = g_string_new(NULL);

    assert_true(with_ended ? store_some_jobs(store, 0, G_MAXINT64, 100, note_id, ids, NULL)
                           : store_each_job(store, note_id, ids, NULL));
    assert_string_equal(ids->str, expected);
}

static void a_job_comes_back_as_it_was_saved(void **state)
{
    Job *saved = make_job(7, JOB_FAILED);

    saved->uid = 4000000000U;
    saved->exit_code = 0;
    saved->request.demand = (Demand){.n_gpus = 1, .types = g_strdup("a100"), .mem_fraction = 0.25};
    saved->n_grants = 1;
    saved->grants =
        g_memdup2(&(Grant){.uuid = "GPU-1", .index = 3, .cap_bytes = 1ULL << 40}, sizeof(Grant));
    job_warn(saved, WARNING_CAP_REACHED, "full");
    assert_true(save(*state, (Job *[]){saved, make_job(8, JOB_PENDING), NULL}));

    g_autoptr(Store) store = store_open(*state, NULL);
    g_autoptr(Job) job = store_load_job(store, 7, NULL);
    g_autoptr(Job) pending = store_load_job(store, 8, NULL);
    assert_int_equal(job->uid, 4000000000U);
    assert_int_equal(job->state, JOB_FAILED);
    assert_int_equal(job->exit_code, 0);
    assert_true(job->ended_at == 200.25 && job->request.demand.mem_fraction == 0.25);
    assert_string_equal(job->request.demand.types, "a100");
    assert_int_equal(job_find_grant(job, "GPU-1")->cap_bytes, 1ULL << 40);
    assert_string_equal(job->warnings[WARNING_CAP_REACHED], "full");
    assert_null(job->warnings[WARNING_ESCAPED]);
    assert_int_equal(pending->exit_code, JOB_NO_EXIT_CODE);
}

static void a_launch_outlasts_later_saves_of_its_job(void **state)
{
    g_autoptr(json_t) program = json_pack("{s:[s] s:s}", "argv", "true", "cwd", "/");
    g_autoptr(Launch) launch = launch_from_program(program, NULL);
    Job *job = make_job(1, JOB_PENDING);

    launch->limits = (KeeperLimits){.n_limits = 1, .limits = {{5, RLIM_INFINITY}}};
    job->unsaved_launch = launch_to_text(launch);
    assert_true(save(*state, (Job *[]){job, make_job(2, JOB_RUNNING), NULL}));
    assert_true(save(*state, (Job *[]){make_job(1, JOB_RUNNING), NULL}));

    g_autoptr(Store) store = store_open(*state, NULL);
    g_autoptr(Launch) loaded = store_load_launch(store, 1, NULL);
    g_autoptr(GError) error = NULL;
    assert_string_equal(loaded->argv[0], "true");
    assert_true(loaded->limits.limits[0].rlim_max == RLIM_INFINITY);
    assert_null(store_load_launch(store, 2, &error));
    assert_true(error_is(error, ERROR_NOT_FOUND));
}

static void ended_jobs_are_listed_only_on_request(void **state)
{
    assert_true(save(*state, (Job *[]){make_job(3, JOB_RUNNING), make_job(2, JOB_TIMEOUT),
                                       make_job(1, JOB_PENDING), NULL}));
    assert_ids(*state, false, "1 3 ");
    assert_ids(*state, true, "1 2 3 ");
}

static void a_batch_is_saved_whole_or_not_at_all(void **state)
{
    Job *nameless = make_job(2, JOB_PENDING);

    g_clear_pointer(&nameless->name, g_free);
    assert_false(save(*state, (Job *[]){make_job(1, JOB_PENDING), nameless, NULL}));
    assert_ids(*state, true, "");
}

static void an_id_is_not_used_again_when_its_job_is_deleted(void **state)
{
    assert_true(save(*state, (Job *[]){make_job(41, JOB_COMPLETED), NULL}));
    run_sql(*state, "DELETE FROM jobs");

    g_autoptr(Store) store = store_open(*state, NULL);
    assert_int_equal(store_last_id(store), 41);
}

static void a_damaged_row_is_named(void **state)
{
    g_autoptr(GError) error = NULL;

    assert_true(save(*state, (Job *[]){make_job(5, JOB_PENDING), NULL}));
    run_sql(*state, "UPDATE jobs SET request = '{'");

    g_autoptr(Store) store = store_open(*state, NULL);
    assert_null(store_load_job(store, 5, &error));
    assert_non_null(strstr(error->message, "job 5"));
}

static void a_newer_schema_is_refused(void **state)
{
    g_autoptr(GError) error = NULL;

    run_sql(*state, "PRAGMA user_version = 999");
    assert_null(store_open(*state, &error));
    assert_non_null(strstr(error->message, "newer"));
}

static void a_store_that_another_program_has_open_is_refused_until_it_lets_go(void **state)
{
    g_autoptr(GError) error = NULL;
    sqlite3 *db = NULL;

    assert_true(save(*state, (Job *[]){make_job(1, JOB_PENDING), NULL}));
    assert_int_equal(sqlite3_open(*state, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "SELECT * FROM jobs", NULL, NULL, NULL), SQLITE_OK);
    assert_null(store_open(*state, &error));
    assert_non_null(strstr(error->message, "another program"));
    sqlite3_close(db);
    assert_ids(*state, true, "1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_job_comes_back_as_it_was_saved, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_launch_outlasts_later_saves_of_its_job, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(ended_jobs_are_listed_only_on_request, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_batch_is_saved_whole_or_not_at_all, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_id_is_not_used_again_when_its_job_is_deleted, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_row_is_named, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_newer_schema_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_store_that_another_program_has_open_is_refused_until_it_lets_go, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
