/* What the helper programs read: their command lines, and what comes to them from outside. */
#include <curl/curl.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "allocate/command/serve.h"
#include "cluster/kubernetes/api.h"
#include "command.h"
#include "daemon/keeper/processes.h"
#include "daemon/keeper/program.h"
#include "harness.h"
#include "simulate/command/options.h"
#include "util/environment.h"
#include "util/fd.h"
#include "util/places.h"
#include "util/proc.h"
#include "util/unix_socket.h"
#include "web/site.h"

#define TOKEN "secret"

typedef int Main(int argc, char **argv);

Main main_allocate, main_kubernetes, main_metrics, main_slurm, main_top, main_web;

static int main_simulate(int argc, char **argv)
{
    return (int)options_parse(argc, argv).n_policies;
}

static void read_command_line(const char *text, size_t size)
{
    static const NamedCommand COMMANDS[] = {
        {"allocate", main_allocate}, {"kubernetes", main_kubernetes},
        {"metrics", main_metrics},   {"simulate", main_simulate},
        {"slurm", main_slurm},       {"top", main_top},
        {"web", main_web},           {0},
    };

    /* These act at once, without reading options. */
    if (!g_str_has_prefix(text, "slurm\nprolog") && !g_str_has_prefix(text, "slurm\ndescribe"))
        try_command_line(COMMANDS, text);
}

/* Each line is a request, so that later ones start from what the solver has kept. */
static void read_solver_requests(const char *text, size_t size)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(AllocateWarm) warm = allocate_warm_new();

    for (char **line = lines; *line; line++) {
        g_autoptr(json_t) reply = serve_answer(*line, &warm);

        g_assert_true(json_has(reply, "error") != json_has(reply, "gpus"));
    }
}

/* The counts are taken from the first bytes, as nearly any others would be too large. */
static void read_plan(const char *text, size_t size)
{
    if (size < 3)
        return;

    KeeperPlan head = {.version = KEEPER_PLAN_VERSION,
                       .n_groups = (uint8_t)text[0] % 16,
                       .n_args = (uint8_t)text[1] % 16,
                       .n_variables = (uint8_t)text[2] % 16};
    g_autoptr(GString) plan = g_string_new_len((const char *)&head, sizeof head);
    g_string_append_len(plan, text + 3, (gssize)size - 3);

    auto_fd int fd = open(fuzz_file(plan->str, plan->len), O_RDONLY | O_CLOEXEC);
    Program program = {0};
    if (program_load(&program, fd)) {
        g_assert_cmpuint(g_strv_length(program.argv), ==, head.n_args);
        g_assert_cmpuint(g_strv_length(program.env), ==, head.n_variables);
    }
    program_clear(&program);
}

/* A process chooses its name, which must not change what else is read of it in /proc. */
static void read_process(const char *text, size_t size)
{
    Proc before, after;

    g_assert_true(proc_read(getpid(), &before) && prctl(PR_SET_NAME, text) == 0);

    bool is_read = proc_read(getpid(), &after), ignores = process_ignores(getpid(), SIGKILL);
    prctl(PR_SET_NAME, before.name);
    g_assert_true(is_read && !ignores && strncmp(after.name, text, sizeof after.name - 1) == 0);
    g_assert_true(after.parent == getppid() && after.session == getsid(0));
    g_assert_true(after.start_ticks == before.start_ticks);
    g_assert_false(after.is_dead || after.is_stopped || after.is_exiting);
}

/* No daemon stands behind the site, so all that it can give away is its redirection. */
static void on_request(struct evhttp_request *request, void *site)
{
    bool has_token = strstr(evhttp_request_get_uri(request), TOKEN);

    site_answer(request, site);
    g_assert_true(has_token || evhttp_request_get_response_code(request) == 403);
}

static void read_browser(const char *text, size_t size)
{
    g_autofree char *path = g_build_filename(fuzz_folder(), "site", NULL);
    g_autofree char *no_daemon = g_build_filename(fuzz_folder(), "daemon", NULL);
    struct event_base *base = event_base_new();
    struct evhttp *http = evhttp_new(base);

    signal(SIGPIPE, SIG_IGN);
    g_setenv(SOCKET_ENV, no_daemon, TRUE);

    g_autoptr(Endpoint) endpoint = endpoint_find(START_IF_JOBS_STORED, NULL);
    Site site = {endpoint, TOKEN};
    evhttp_set_gencb(http, on_request, &site);
    g_assert_true(evhttp_accept_socket(http, unix_socket_listen(path)) == 0);

    auto_fd int fd = unix_socket_connect(path, 1);
    g_assert_true(fd_write_all(fd, text, size));
    for (int turn = 0; turn < 4; turn++)
        event_base_loop(base, EVLOOP_NONBLOCK);
    evhttp_free(http);
    event_base_free(base);
    unlink(path);
}

/* In place of libcurl, these deliver an answer in pieces, each of which ends at a form feed. */
static const char *answer;
static size_t answer_size;
static curl_write_callback deliver;
static void *receiver;

CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...)
{
    va_list value;

    va_start(value, option);
    if (option == CURLOPT_WRITEFUNCTION)
        deliver = va_arg(value, curl_write_callback);
    if (option == CURLOPT_WRITEDATA)
        receiver = va_arg(value, void *);
    va_end(value);
    return CURLE_OK;
}

CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...)
{
    va_list value;

    va_start(value, info);
    *va_arg(value, long *) = *answer == '!' ? 500 : 200;
    va_end(value);
    return CURLE_OK;
}

CURLcode curl_easy_perform(CURL *curl)
{
    for (const char *at = answer + 1, *end = answer + answer_size, *next; at < end; at = next + 1) {
        next = memchr(at, '\f', end - at) ?: end;
        if (deliver((char *)at, 1, next - at, receiver) != (size_t)(next - at))
            return CURLE_WRITE_ERROR;
    }
    return CURLE_OK;
}

static bool count_event(json_t *event, void *n_events)
{
    ++*(size_t *)n_events;
    return true;
}

/* The first byte is '!' for a refusal. Every line of a watch is an event, however it is cut. */
static void read_api_server(const char *text, size_t size)
{
    const ApiAccess access = {"", .token_path = "/dev/null"};
    g_autoptr(Api) api = api_new(&access);
    GError *error = NULL;
    size_t n_events = 0, n_lines = 0;

    answer = text;
    answer_size = size;
    for (size_t i = 1; i < size; i++)
        n_lines += text[i] == '\n';
    if (check_outcome(api_watch(api, "", count_event, &n_events, &error), &error))
        g_assert_cmpuint(n_events, ==, n_lines);

    g_autoptr(json_t) reply = api_get(api, "", &error);
    check_outcome(reply, &error);
}

const Parser PARSERS[] = {
    {"command", read_command_line},
    {"solver", read_solver_requests},
    {"plan", read_plan},
    {"process", read_process},
    {"browser", read_browser},
    {"api-server", read_api_server},
    {0},
};
