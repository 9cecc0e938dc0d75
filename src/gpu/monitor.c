/*
 * One timer does all the waiting: for the next poll, for the answer to a poll, or for the next
 * attempt to start a worker. The daemon ignores SIGCHLD, so a worker need not be reaped, and one
 * that is stuck in the kernel holds nothing up.
 */
#include "gpu/monitor.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"

#define POLL_INTERVAL_S 0.5
#define REFRESH_DELAY_S 0.01
#define FIRST_RETRY_S 0.25
#define LONGEST_RETRY_S 30.0
/* Without persistence mode, starting NVML starts every GPU. */
#define START_TIMEOUT_FACTOR 3

struct Monitor {
    struct event_base *base;
    struct event *timer;
    double timeout_s;
    double retry_s;
    MonitorFunc *on_news;
    void *data;

    struct bufferevent *worker; /* NULL while there is none */
    pid_t worker_pid;
    bool awaits_answer;
    bool wants_refresh;

    Inventory *inventory;
    Inventory *recalled; /* until the first reading; or NULL */
    char *problem;
};

static void set_timer(Monitor *monitor, double delay_s)
{
    int64_t delay_us = (int64_t)(delay_s * G_USEC_PER_SEC);
    struct timeval delay = {delay_us / G_USEC_PER_SEC, delay_us % G_USEC_PER_SEC};

    evtimer_add(monitor->timer, &delay);
}

static void drop_worker(Monitor *monitor)
{
    g_clear_pointer(&monitor->worker, bufferevent_free);
    monitor->awaits_answer = false;
}

static void report_failure(Monitor *monitor, const char *problem)
{
    if (g_strcmp0(problem, monitor->problem) != 0)
        say("%s", problem);
    g_free(monitor->problem);
    monitor->problem = g_strdup(problem);
    drop_worker(monitor);
    set_timer(monitor, monitor->retry_s);
    monitor->retry_s = MIN(2 * monitor->retry_s, LONGEST_RETRY_S);
    monitor->on_news(monitor->data);
}

static void on_readable(struct bufferevent *worker, void *data)
{
    Monitor *monitor = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *line = evbuffer_readln(bufferevent_get_input(worker), NULL, EVBUFFER_EOL_LF);

    if (!line)
        return;

    Inventory *inventory = inventory_parse(line, &error);
    if (!inventory) {
        report_failure(monitor, error->message);
        return;
    }
    if (monitor->problem)
        say("the NVIDIA driver answers again");
    g_clear_pointer(&monitor->problem, g_free);
    inventory_recognise(inventory, monitor->recalled ? monitor->recalled : monitor->inventory);
    g_clear_pointer(&monitor->recalled, inventory_free);
    inventory_free(monitor->inventory);
    monitor->inventory = inventory;
    monitor->awaits_answer = false;
    monitor->retry_s = FIRST_RETRY_S;
    set_timer(monitor, monitor->wants_refresh ? REFRESH_DELAY_S : POLL_INTERVAL_S);
    monitor->on_news(monitor->data);
}

static void on_closed(struct bufferevent *worker, short events, void *data)
{
    report_failure(data, "the process that reads the NVIDIA driver has died");
}

static bool start_worker(Monitor *monitor, GError **error)
{
    g_autofree char *program = install_private_path("fairslice-driver");
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket for the driver worker");

    auto_fd int ours = pair[0];
    auto_fd int theirs = pair[1];
    monitor->worker_pid = helper_spawn((const char *[]){program, NULL}, &theirs, 1, error);
    if (monitor->worker_pid < 0)
        return false;
    evutil_make_socket_nonblocking(ours);
    monitor->worker = bufferevent_socket_new(monitor->base, fd_steal(&ours), BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(monitor->worker, on_readable, NULL, on_closed, monitor);
    bufferevent_enable(monitor->worker, EV_READ);
    return true;
}

static void on_timer(evutil_socket_t fd, short events, void *data)
{
    Monitor *monitor = data;
    g_autoptr(GError) error = NULL;
    bool is_new = !monitor->worker;

    if (monitor->awaits_answer) {
        kill(monitor->worker_pid, SIGKILL);
        report_failure(monitor, "the NVIDIA driver does not answer");
    } else if (is_new && !start_worker(monitor, &error)) {
        report_failure(monitor, error->message);
    } else {
        bufferevent_write(monitor->worker, "?", 1);
        monitor->awaits_answer = true;
        monitor->wants_refresh = false;
        set_timer(monitor, monitor->timeout_s * (is_new ? START_TIMEOUT_FACTOR : 1));
    }
}

Monitor *monitor_new(struct event_base *base, double timeout_s, Inventory *recalled,
                     MonitorFunc *on_news, void *data)
{
    Monitor *monitor = g_new(Monitor, 1);

    *monitor = (Monitor){
        .base = base,
        .timer = evtimer_new(base, on_timer, monitor),
        .timeout_s = timeout_s,
        .retry_s = FIRST_RETRY_S,
        .on_news = on_news,
        .data = data,
        .inventory = g_new0(Inventory, 1),
        .recalled = recalled,
    };
    set_timer(monitor, 0);
    return monitor;
}

void monitor_free(Monitor *monitor)
{
    drop_worker(monitor);
    event_free(monitor->timer);
    inventory_free(monitor->inventory);
    g_clear_pointer(&monitor->recalled, inventory_free);
    g_free(monitor->problem);
    g_free(monitor);
}

const Inventory *monitor_inventory(const Monitor *monitor)
{
    return monitor->inventory;
}

const char *monitor_problem(const Monitor *monitor)
{
    return monitor->problem;
}

bool monitor_has_reported(const Monitor *monitor)
{
    return monitor->inventory->n_gpus > 0 || monitor->problem;
}

void monitor_set_problem(Monitor *monitor, unsigned index, const char *problem)
{
    Gpu *gpu = &monitor->inventory->gpus[index];

    g_free(gpu->problem);
    gpu->problem = g_strdup(problem ? problem : gpu->driver_problem);
}

void monitor_set_timeout(Monitor *monitor, double timeout_s)
{
    monitor->timeout_s = timeout_s;
}

void monitor_refresh(Monitor *monitor)
{
    if (monitor->worker && !monitor->awaits_answer && !monitor->wants_refresh)
        set_timer(monitor, REFRESH_DELAY_S);
    monitor->wants_refresh = true;
}
