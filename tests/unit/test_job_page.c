/* The daemon's side of a job's page, and the arbiter, against a job that misbehaves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/run/arbiter.h"
#include "page/job_page.h"

static const PageTerms terms = {.n_gpus = 1, .gpus = {{"GPU-aaaa", 0, 1 << 30, 0}}};

typedef struct {
    char *folder;
    char *paths[2];
    JobPage *pages[2];
} Fixture;

static int set_up(void **state)
{
    Fixture *fixture = *state = g_new0(Fixture, 1);

    fixture->folder = g_dir_make_tmp("page-XXXXXX", NULL);
    for (int i = 0; i < 2; i++) {
        fixture->paths[i] = g_strdup_printf("%s/%d", fixture->folder, i);
        fixture->pages[i] = job_page_create(fixture->paths[i], &terms, getuid(), NULL);
        assert_non_null(fixture->pages[i]);
    }
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Fixture *fixture = *state;

    for (int i = 0; i < 2; i++) {
        job_page_free(fixture->pages[i]);
        unlink(fixture->paths[i]);
        g_free(fixture->paths[i]);
    }
    rmdir(fixture->folder);
    g_free(fixture->folder);
    return 0;
}

/* Returns a process that holds slot @index until it is killed. */
static pid_t hold_slot(const char *path, unsigned index)
{
    int ready[2];
    char byte = 0;

    assert_int_equal(pipe(ready), 0);

    pid_t pid = fork();

    if (pid == 0) {
        struct flock lock = page_slot_lock(index, F_WRLCK);

        if (fcntl(open(path, O_RDWR), F_SETLK, &lock) == 0 && write(ready[1], &byte, 1) == 1)
            pause();
        _exit(1);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 1);
    close(ready[0]);
    return pid;
}

static void only_live_processes_count(void **state)
{
    Fixture *fixture = *state;
    Page *page = job_page_shared(fixture->pages[0]);
    pid_t pid = hold_slot(fixture->paths[0], 1);

    page->n_slots = 2;
    for (int i = 0; i < 2; i++) {
        page->slots[i].in_use = true;
        page->slots[i].mem_bytes[0] = 100 + i;
    }

    g_autoptr(GArray) pids = job_page_pids(fixture->pages[0]);
    uint64_t used_bytes = job_page_usage(fixture->pages[0]).mem_bytes[0];

    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_int_equal(pids->len, 1);
    assert_int_equal(g_array_index(pids, pid_t, 0), pid);
    assert_int_equal(used_bytes, 101);
    assert_int_equal(job_page_usage(fixture->pages[0]).mem_bytes[0], 0);
}

static void page_is_private_and_keeps_its_counts(void **state)
{
    Fixture *fixture = *state;
    struct stat file;

    assert_int_equal(stat(fixture->paths[0], &file), 0);
    assert_int_equal(file.st_mode & 0777, 0600);
    job_page_shared(fixture->pages[0])->devices[0].busy_ns = 5 * NS_PER_S;
    job_page_shared(fixture->pages[0])->devices[0].overlap_ns = 2 * NS_PER_S;

    g_autoptr(JobPage) again = job_page_open(fixture->paths[0], &terms, NULL);

    assert_true(job_page_usage(again).gpu_time_s == 3);
}

static void page_of_another_version_is_refused(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(GError) error = NULL;

    job_page_shared(fixture->pages[0])->version++;
    assert_null(job_page_open(fixture->paths[0], &terms, &error));
    assert_non_null(strstr(error->message, "another version"));
}

static void await_heartbeats(const JobPage *page, int n_beats)
{
    int64_t deadline_ns = clock_now_ns() + 30 * NS_PER_S;

    for (int i = 0; i < n_beats; i++) {
        for (int64_t seen_ns = job_page_shared(page)->heartbeat_ns;
             job_page_shared(page)->heartbeat_ns == seen_ns; clock_sleep_ns(NS_PER_MS))
            assert_true(clock_now_ns() < deadline_ns);
    }
}

static void arbiter_outlasts_a_page_that_is_scribbled_on_and_cut_short(void **state)
{
    Fixture *fixture = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Arbiter *arbiter = arbiter_new();

    /* cmocka has taken SIGBUS over since the pages were mapped. Mapping one takes it back. */
    job_page_free(job_page_open(fixture->paths[0], &terms, NULL));

    _Atomic uint32_t *words = (_Atomic uint32_t *)job_page_shared(fixture->pages[0]);

    arbiter_add(arbiter, fixture->pages[0], (ArbiterShare){1, 1, 1});
    arbiter_add(arbiter, fixture->pages[1], (ArbiterShare){2, 1, 1});
    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < sizeof(Page) / sizeof *words; i++)
            words[i] = g_rand_int(random);
        await_heartbeats(fixture->pages[1], 1);
        assert_true(job_page_usage(fixture->pages[0]).gpu_time_s >= 0);
    }
    assert_int_equal(truncate(fixture->paths[0], 0), 0);
    await_heartbeats(fixture->pages[1], 3);
    assert_int_equal(job_page_usage(fixture->pages[0]).peak_bytes, 0);
    assert_int_equal(job_page_shared(fixture->pages[1])->gate, GATE_OPEN);

    arbiter_remove(arbiter, fixture->pages[0]);
    assert_int_equal(job_page_shared(fixture->pages[1])->gate, GATE_ALONE);
    arbiter_free(arbiter);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(only_live_processes_count),
        TEST(page_is_private_and_keeps_its_counts),
        TEST(page_of_another_version_is_refused),
        TEST(arbiter_outlasts_a_page_that_is_scribbled_on_and_cut_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
