/*
 * A whole daemon, new for each input, on a socket in a private folder. Each line is a step:
 *
 *     GET PATH, POST PATH BODY    a request, whose reply must be JSON and no failure of the daemon
 *     end BYTES                   the oldest keeper writes this record, and exits
 *     page OFFSET BYTES           the jobs write this into their pages
 *     say TEXT                    each solver and checkpoint helper says this
 *     poll                        the driver worker reports
 *     restart                     the next daemon must read what this one has stored
 *
 * It starts no process and signals none: the functions below take the place of those that would.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "daemon/daemon.h"
#include "daemon/keeper/protocol.h"
#include "daemon/moves/proof.h"
#include "daemon/queue/queue.h"
#include "daemon/run/reader_link.h"
#include "daemon/run/runner.h"
#include "daemon/settings.h"
#include "harness.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/unix_socket.h"

#define NO_SUCH_PID G_MAXINT
#define GPU(uuid, name)                                                                            \
    "{\"uuid\":\"GPU-" uuid "\",\"name\":\"" name "\",\"total_bytes\":17179869184}"

static const char GPUS[] =
    "{\"gpus\":[" GPU("a", "V100") "," GPU("b", "V100") "," GPU("c", "T4") "]}\n";
static const char VERDICT[] = "{\"works\":true,\"settled\":true}\n";
static const char CONFIG[] = "host_cpus = 8\nhost_mem = 64G\n[default]\nmax_queued = 40\n";

typedef struct {
    int commands_fd;
    int record_fd;
} Keeper;

static GArray *keepers;
static GArray *helper_fds;
static int worker_fd = -1;

pid_t helper_spawn(const char *const *argv, const int *fds, int n_fds, GError **error)
{
    if (g_str_has_suffix(argv[0], "fairslice-driver")) {
        fd_close(&worker_fd);
        worker_fd = dup(fds[0]);
    } else if (g_str_has_suffix(argv[0], "fairslice-keeper")) {
        Keeper keeper = {dup(fds[KEEPER_FD_COMMANDS - HELPER_FIRST_FD]),
                         dup(fds[KEEPER_FD_RECORD - HELPER_FIRST_FD])};

        g_array_append_val(keepers, keeper);
    } else if (n_fds > 0) {
        g_array_append_vals(helper_fds, &(int){dup(fds[0])}, 1);
        if (g_str_has_suffix(argv[0], "fairslice-probe"))
            fd_write_all(fds[0], VERDICT, strlen(VERDICT));
    }
    return NO_SUCH_PID;
}

int kill(pid_t pid, int sig)
{
    return 0;
}

/* SQLite's commits need not wait for the disk. */
int fdatasync(int fildes)
{
    return 0;
}

int fsync(int fd)
{
    return 0;
}

static void keeper_clear(void *data)
{
    Keeper *keeper = data;

    close(keeper->commands_fd);
    close(keeper->record_fd);
}

static void report_gpus(const Daemon *daemon)
{
    while (worker_fd < 0)
        event_base_loop(daemon->base, EVLOOP_ONCE);
    send(worker_fd, GPUS, strlen(GPUS), MSG_NOSIGNAL);
}

/* Jobs wait for the probe, and then for fresh readings. */
static void settle(const Daemon *daemon)
{
    for (int i = 0; i < 3 || proof_is_probing(daemon->proof); i++) {
        if (proof_is_probing(daemon->proof))
            report_gpus(daemon);
        event_base_loop(daemon->base, EVLOOP_NONBLOCK);
    }
}

static void start(Daemon *daemon, char **args)
{
    GError *error = NULL;

    *daemon = (Daemon){.config = settings_read(args, &error)};
    g_assert_no_error(error);
    daemon_start(daemon, args, &error);
    g_assert_no_error(error);
    report_gpus(daemon);
    settle(daemon);
}

static void stop(Daemon *daemon)
{
    daemon_clear(daemon);
    config_free(daemon->config);
    fd_close(&worker_fd);
    for (unsigned i = 0; i < helper_fds->len; i++)
        close(g_array_index(helper_fds, int, i));
    g_array_set_size(helper_fds, 0);
}

/* Returns the whole reply, or the start of one that is a stream. */
static GString *await_reply(const Daemon *daemon, int fd)
{
    GString *reply = g_string_new(NULL);
    char piece[8192];

    for (ssize_t length; (length = recv(fd, piece, sizeof piece, MSG_DONTWAIT)) != 0;) {
        if (length > 0)
            g_string_append_len(reply, piece, length);
        else if (errno != EAGAIN || strstr(reply->str, "x-ndjson"))
            break;
        else
            event_base_loop(daemon->base, EVLOOP_ONCE);
    }
    return reply;
}

static void check_reply(const char *reply)
{
    const char *body = strstr(reply, "\r\n\r\n");

    fprintf(stderr, "%s\n", reply);
    /* libevent itself refuses what is not HTTP. */
    if (!body || !g_strstr_len(reply, body - reply, "application/json"))
        return;

    g_autoptr(json_t) value = fuzz_json(body, strlen(body));
    int status = (int)g_ascii_strtoll(strchr(reply, ' '), NULL, 10);
    g_assert_true(value && status != 500 && status != 507);
    if (status != 200)
        check_printable(json_get_string(value, "error"));
}

static void ask(const Daemon *daemon, const char *method, const char *rest)
{
    int path_length = (int)strcspn(rest, " ");
    const char *body = rest + path_length;
    g_autoptr(json_t) terms = fuzz_json(body, strlen(body));
    g_autofree char *request = g_strdup_printf("%s %.*s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s",
                                               method, path_length, rest, strlen(body), body);

    /* The daemon's own user may have a guest's page made anywhere, in place of any file. */
    if (json_object_get(terms, "page"))
        return;

    auto_fd int fd = unix_socket_connect(daemon->config->socket, 1);
    g_assert_true(fd >= 0 && fd_write_all(fd, request, strlen(request)));

    g_autoptr(GString) reply = await_reply(daemon, fd);
    check_reply(reply->str);
}

static void end_keeper(const char *bytes, size_t size)
{
    if (keepers->len == 0)
        return;
    g_assert_true(pwrite(g_array_index(keepers, Keeper, 0).record_fd, bytes, size, 0) >= 0);
    g_array_remove_index(keepers, 0);
}

static void say_as_helpers(const char *text)
{
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    for (unsigned i = 0; i < helper_fds->len; i++)
        send(g_array_index(helper_fds, int, i), line, strlen(line), MSG_DONTWAIT);
}

static void scribble(const Daemon *daemon, const char *text, const char *end)
{
    const GPtrArray *running = queue_running(daemon->queue);
    size_t offset = g_ascii_strtoull(text, (char **)&text, 10) % offsetof(Page, slots[1]);

    for (unsigned i = 0; i < running->len && text + 1 < end; i++) {
        const JobPage *page = runner_page(running->pdata[i]);

        if (page)
            memcpy((char *)job_page_shared(page) + offset, text + 1, MIN(end - text - 1, 1024));
    }
}

static void take_step(Daemon *daemon, char **args, const char *line, size_t length)
{
    if (g_str_has_prefix(line, "GET ")) {
        ask(daemon, "GET", line + strlen("GET "));
    } else if (g_str_has_prefix(line, "POST ")) {
        ask(daemon, "POST", line + strlen("POST "));
    } else if (g_str_has_prefix(line, "end ")) {
        end_keeper(line + strlen("end "), length - strlen("end "));
    } else if (g_str_has_prefix(line, "say ")) {
        say_as_helpers(line + strlen("say "));
    } else if (g_str_has_prefix(line, "page ")) {
        scribble(daemon, line + strlen("page "), line + length);
    } else if (g_str_equal(line, "poll")) {
        report_gpus(daemon);
    } else if (g_str_equal(line, "restart")) {
        stop(daemon);
        start(daemon, args);
    }
    settle(daemon);
}

static void read_steps(const char *text, size_t size)
{
    const char *folder = fuzz_folder();
    g_autofree char *socket = g_strdup_printf("socket=%s/socket", folder);
    g_autofree char *state = g_strdup_printf("state_dir=%s", folder);
    g_autofree char *pages = g_strdup_printf("page_dir=%s/pages", folder);
    char *args[] = {(char *)fuzz_file(CONFIG, strlen(CONFIG)), socket, state, pages, NULL};
    Daemon daemon;

    signal(SIGPIPE, SIG_IGN);
    keepers = g_array_new(FALSE, FALSE, sizeof(Keeper));
    helper_fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(keepers, keeper_clear);
    start(&daemon, args);
    for (const char *at = text, *end = text + size, *next; at < end; at = next + 1) {
        next = memchr(at, '\n', end - at) ?: end;

        g_autofree char *line = memcpy(g_malloc0(next - at + 1), at, next - at);
        take_step(&daemon, args, line, next - at);
    }
    stop(&daemon);
    g_array_unref(keepers);
    g_array_unref(helper_fds);
    fuzz_empty_folder();
}

/* A job's reader runs as the job's user, who can therefore send anything in its name. */
static void read_report(const char *text, size_t size)
{
    ReaderReport report = {0};
    int pair[2];

    g_assert_true(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0);
    send(pair[1], text, size, MSG_DONTWAIT);
    reader_link_receive(pair[0], &report);
    close(pair[0]);
    close(pair[1]);
    g_assert_true(report.source < PROGRESS_N_SOURCES);
    g_assert_true(isfinite(estimate_run_time(&report.trend, NULL, 0, 1).run_time_s));
}

const Parser PARSERS[] = {{"steps", read_steps}, {"report", read_report}, {0}};
