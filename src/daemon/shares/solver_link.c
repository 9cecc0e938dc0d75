#include "daemon/shares/solver_link.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "allocate/shares_wire.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/helper.h"
#include "util/install.h"

static const struct timeval DEADLINE = {.tv_sec = 30};

struct SolverLink {
    struct event_base *base;
    SolverFunc *on_answer;
    void *data;
    struct bufferevent *channel; /* NULL while there is no child */
    struct event *deadline;      /* pending while a question is open */
    pid_t pid;
};

void solver_link_stop(SolverLink *link)
{
    char byte;

    /* While its end is open the pid is still its own. */
    if (link->channel &&
        recv(bufferevent_getfd(link->channel), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
        errno == EAGAIN)
        kill(link->pid, SIGKILL);
    g_clear_pointer(&link->channel, bufferevent_free);
    evtimer_del(link->deadline);
}

static void give_up(SolverLink *link, const char *problem)
{
    bool was_asked = evtimer_pending(link->deadline, NULL);

    solver_link_stop(link);
    if (was_asked)
        link->on_answer(NULL, problem, link->data);
}

static void on_deadline(evutil_socket_t fd, short events, void *data)
{
    SolverLink *link = data;

    solver_link_stop(link);
    link->on_answer(NULL, "the solver took too long", link->data);
}

static void on_readable(struct bufferevent *channel, void *data)
{
    SolverLink *link = data;
    struct evbuffer *input = bufferevent_get_input(channel);
    char *line = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF);

    if (line && evtimer_pending(link->deadline, NULL)) {
        evtimer_del(link->deadline);
        link->on_answer(line, NULL, link->data);
    } else if (line || evbuffer_get_length(input) > SHARES_WIRE_MAX_LINE_BYTES) {
        give_up(link, "the solver's answer makes no sense");
    }
    free(line);
}

static void on_closed(struct bufferevent *channel, short events, void *data)
{
    give_up(data, "the solver ended without an answer");
}

static bool start(SolverLink *link, GError **error)
{
    g_autofree char *program = install_private_path(SHARES_WIRE_PROGRAM);
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot prepare the solver");

    auto_fd int ours = pair[0];
    auto_fd int theirs = pair[1];
    link->pid = helper_spawn((const char *[]){program, "--serve", NULL}, &theirs, 1, error);
    if (link->pid < 0)
        return false;
    evutil_make_socket_nonblocking(ours);
    link->channel = bufferevent_socket_new(link->base, fd_steal(&ours), BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(link->channel, on_readable, NULL, on_closed, link);
    bufferevent_enable(link->channel, EV_READ);
    return true;
}

void solver_link_ask(SolverLink *link, const char *line)
{
    g_autoptr(GError) error = NULL;

    if (!link->channel && !start(link, &error)) {
        link->on_answer(NULL, error->message, link->data);
        return;
    }
    bufferevent_write(link->channel, line, strlen(line));
    evtimer_add(link->deadline, &DEADLINE);
}

SolverLink *solver_link_new(struct event_base *base, SolverFunc *on_answer, void *data)
{
    SolverLink *link = g_new(SolverLink, 1);

    *link = (SolverLink){base, on_answer, data, .deadline = evtimer_new(base, on_deadline, link)};
    return link;
}

void solver_link_free(SolverLink *link)
{
    solver_link_stop(link);
    event_free(link->deadline);
    g_free(link);
}
