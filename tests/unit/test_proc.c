/* Finding a process's descendants, with and without the kernel's lists of children. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/proc.h"

#define N_GENERATIONS 24

extern __typeof__(access) __wrap_access, __real_access;

static bool hides_children;
static int born[2];

int __wrap_access(const char *path, int mode)
{
    return hides_children && strstr(path, "/children") ? -1 : __real_access(path, mode);
}

static void __attribute__((noreturn)) report_and_stay(void)
{
    pid_t pid = getpid();

    alarm(60);
    if (write(born[1], &pid, sizeof pid) == sizeof pid)
        pause();
    _exit(EXIT_FAILURE);
}

static pid_t await_birth(void)
{
    pid_t pid = 0;

    assert_int_equal(read(born[0], &pid, sizeof pid), sizeof pid);
    return pid;
}

static void end_process(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void *fork_in_thread(void *data)
{
    if (fork() == 0)
        setsid();
    report_and_stay();
}

static void the_child_of_any_thread_is_found_and_no_stranger(void **state)
{
    pid_t stranger = fork();

    if (stranger == 0)
        report_and_stay();
    await_birth();

    pid_t root = fork();
    if (root == 0) {
        if (fork() == 0)
            pthread_create(&(pthread_t){0}, NULL, fork_in_thread, NULL);
        alarm(60);
        pause();
        _exit(EXIT_FAILURE);
    }

    pid_t pids[] = {await_birth(), await_birth()};
    for (int hides = 0; hides < 2; hides++) {
        hides_children = hides;

        ProcTable table = proc_table_read_descendants(root);
        assert_int_equal(table.n_procs, 2);
        assert_true(proc_table_find(&table, pids[0]) && proc_table_find(&table, pids[1]));
        proc_table_clear(&table);
    }
    hides_children = false;
    kill(pids[0], SIGKILL);
    kill(pids[1], SIGKILL);
    end_process(root);
    end_process(stranger);
    while (wait(NULL) > 0)
        continue;
}

/* Makes a line of processes. All but the last exit, the eldest first, once @go is closed. */
static void __attribute__((noreturn)) found_line(int go)
{
    for (useconds_t generation = 0; generation < N_GENERATIONS; generation++) {
        if (fork() == 0)
            continue;
        if (read(go, &(char){0}, 1) == 0)
            usleep(300 * generation);
        _exit(EXIT_SUCCESS);
    }
    report_and_stay();
}

/* Each that exits hands its child to the subreaper, whose list may have been read already. */
static void one_whose_ancestors_exit_meanwhile_is_never_missed(void **state)
{
    for (int round = 0; round < 10; round++) {
        int go[2];

        assert_int_equal(pipe(go), 0);
        if (fork() == 0) {
            close(go[1]);
            found_line(go[0]);
        }

        pid_t last = await_birth();
        close(go[0]);
        close(go[1]);
        for (size_t n_left = SIZE_MAX; n_left > 1;) {
            ProcTable table = proc_table_read_descendants(getpid());

            assert_non_null(proc_table_find(&table, last));
            n_left = table.n_procs;
            proc_table_clear(&table);
            while (waitpid(-1, NULL, WNOHANG) > 0)
                continue;
        }
        end_process(last);
    }
}

static int set_up(void **state)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1) || pipe(born);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_child_of_any_thread_is_found_and_no_stranger),
        cmocka_unit_test(one_whose_ancestors_exit_meanwhile_is_never_missed),
    };

    return cmocka_run_group_tests(tests, set_up, NULL);
}
