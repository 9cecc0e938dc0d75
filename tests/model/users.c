#include "users.h"

#include <string.h>
#include <sys/socket.h>

#include "daemon/api/peer.h"
#include "daemon/queue/queue.h"
#include "orders.h"
#include "tickets.h"
#include "util/fd.h"
#include "util/unix_socket.h"

#define MOST_AT_ONCE 3
#define MOST_TURNS 1000

typedef struct {
    const char *verb;
    int64_t target; /* a job, a card or an order */
    int fd;
    GString *reply;
} Errand;

static void send_request(Errand *errand, const char *method, const char *path, const char *body)
{
    g_autofree char *text = g_strdup_printf("%s /v1/%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s",
                                            method, path, strlen(body), body);

    note("%s: %s %s %s", world->caller == geteuid() ? "admin" : user_name(world->caller), method,
         path, body);
    errand->reply = g_string_new(NULL);
    errand->fd = unix_socket_connect(world_daemon->config->socket, 1);
    require(errand->fd >= 0 && fd_write_all(errand->fd, text, strlen(text)),
            "cannot reach the daemon");
}

static bool is(const Errand *errand, const char *verb)
{
    return strcmp(errand->verb, verb) == 0;
}

/* The id of an array stands for its tasks too. */
static Ticket *last_ticket(int64_t id)
{
    Ticket *ticket = &world->tickets[id];

    return ticket + (ticket->is_head ? ticket->order.n_tasks : 0);
}

static void steer(Errand *errand, const char *verb, int64_t id, const char *body)
{
    g_autofree char *path = g_strdup_printf("jobs/%ld/%s", id, verb);

    *errand = (Errand){verb, id, -1, NULL};
    for (Ticket *ticket = &world->tickets[id]; ticket <= last_ticket(id); ticket++) {
        ticket->may_be_cancelled |= is(errand, "cancel");
        ticket->may_be_held |= is(errand, "hold");
        ticket->is_held &= !is(errand, "release");
    }
    send_request(errand, "POST", path, body);
}

static void drain(Errand *errand, const char *verb, unsigned card)
{
    g_autofree char *body = g_strdup_printf("{\"gpu\": \"%s\"}", world->cards[card].uuid);

    *errand = (Errand){verb, card, -1, NULL};
    if (is(errand, "undrain"))
        world->cards[card].shunned_since = NEVER_S;
    send_request(errand, "POST", verb, body);
}

static void submit(Errand *errand)
{
    unsigned number = world->n_orders++;
    g_autofree char *body = order_make(&world->orders[number], number, world->caller - FIRST_UID);

    *errand = (Errand){"submit", number, -1, NULL};
    send_request(errand, "POST", "jobs", body);
}

static void take_reply(const Errand *errand)
{
    const char *text = errand->reply->str, *body = strstr(text, "\r\n\r\n");
    g_autoptr(json_t) reply = body ? json_loads(body, 0, NULL) : NULL;

    require(reply, "the reply to '%s' is not JSON: %s", errand->verb, text);

    int status = (int)g_ascii_strtoll(text + strlen("HTTP/1.0 "), NULL, 10);
    int64_t id = is(errand, "submit") ? json_get_int(reply, "id") : errand->target;
    note("%s %ld: %d", errand->verb, id, status);
    require(status != 500, "the daemon has failed: %s", body);
    if (status != 200)
        return;
    if (is(errand, "submit"))
        tickets_open(id, &world->orders[errand->target]);
    if (is(errand, "drain"))
        world->cards[id].shunned_since = MIN(world->cards[id].shunned_since, now_s());
    if (is(errand, "hold") || is(errand, "release"))
        world->tickets[id].is_held = world->tickets[id].may_be_held = is(errand, "hold");
    for (Ticket *ticket = &world->tickets[id]; is(errand, "cancel") && ticket <= last_ticket(id);
         ticket++) {
        ticket->cancelled_at = ticket->is_cancelled ? ticket->cancelled_at : now_s();
        ticket->is_cancelled = true;
    }
}

static void read_reply(Errand *errand)
{
    char piece[8192];
    ssize_t length;

    while ((length = recv(errand->fd, piece, sizeof piece, MSG_DONTWAIT)) > 0)
        g_string_append_len(errand->reply, piece, length);
    if (length == 0) {
        take_reply(errand);
        g_string_free(errand->reply, TRUE);
        fd_close(&errand->fd);
    }
}

static void await(const Daemon *daemon, Errand *errands, unsigned n_errands)
{
    for (unsigned i = 0, n_turns = 0; i < n_errands; n_turns++) {
        require(n_turns < MOST_TURNS, "'%s' gets no answer", errands[i].verb);
        event_base_loop(daemon->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        for (unsigned j = i; j < n_errands; j++) {
            if (errands[j].fd >= 0)
                read_reply(&errands[j]);
        }
        while (i < n_errands && errands[i].fd < 0)
            i++;
        seam("between two turns of its loop");
    }
}

/* Returns one of the caller's jobs that is in one of the states, or 0. */
static int64_t pick_job(const Daemon *daemon, JobState first, JobState last)
{
    int64_t chosen = 0;
    unsigned n_seen = 0;

    FOR_EACH_OPEN_JOB(id)
    {
        const Job *job = queue_find(daemon->queue, id);

        if (job && job->state >= first && job->state <= last &&
            (world->caller == geteuid() || job->uid == world->caller) && pick(++n_seen) == 0)
            chosen = id;
    }
    return chosen;
}

static char *make_body(const char *verb, int64_t id)
{
    unsigned card = pick(world->n_cards);

    if (strcmp(verb, "migrate") == 0 && world->tickets[id].order.n_gpus > 1)
        return g_strdup_printf("{\"to\": \"%u,%u\"}", card, pick(world->n_cards));
    if (strcmp(verb, "migrate") == 0)
        return g_strdup_printf("{\"to\": \"%u\"}", card);
    return strcmp(verb, "update") == 0 ? order_change() : g_strdup("");
}

static bool steer_any(const Daemon *daemon, Errand *errand, const Errand *others)
{
    static const struct {
        const char *verb;
        JobState first, last;
    } VERBS[] = {
        {"cancel", JOB_PENDING, JOB_SUSPENDED},  {"hold", JOB_PENDING, JOB_RUNNING},
        {"release", JOB_HELD, JOB_HELD},         {"release", JOB_PENDING, JOB_HELD},
        {"suspend", JOB_RUNNING, JOB_SUSPENDED}, {"resume", JOB_SUSPENDED, JOB_SUSPENDED},
        {"resume", JOB_RUNNING, JOB_SUSPENDED},  {"migrate", JOB_RUNNING, JOB_RUNNING},
        {"migrate", JOB_RUNNING, JOB_RUNNING},   {"update", JOB_PENDING, JOB_SUSPENDED},
    };
    unsigned choice = pick(G_N_ELEMENTS(VERBS));
    const char *verb = VERBS[choice].verb;
    int64_t id = pick_job(daemon, VERBS[choice].first, VERBS[choice].last);

    /* The model could not tell which of two requests on one job came first. */
    for (; others < errand; others++)
        id = others->target == id ? 0 : id;
    if (!id || (strcmp(verb, "cancel") == 0 && chance(0.7)) ||
        (world->tickets[id].is_head && strcmp(verb, "cancel") != 0))
        return false;

    g_autofree char *body = make_body(verb, id);
    steer(errand, verb, id, body);
    return true;
}

static void look(const Daemon *daemon, Errand *errand)
{
    static const char *const PATHS[] = {"gpus", "overview", "timeline", "doctor", "jobs?brief=1"};
    int64_t id = pick_job(daemon, JOB_PENDING, JOB_SUSPENDED);
    g_autofree char *why = g_strdup_printf("jobs/%ld/why", id);

    *errand = (Errand){"look", 0, -1, NULL};
    send_request(errand, "GET", chance(0.5) ? why : PATHS[pick(G_N_ELEMENTS(PATHS))], "");
}

static bool administer(Errand *errand)
{
    unsigned card = pick(world->n_cards);

    if (chance(0.1)) {
        *errand = (Errand){"reset", 0, -1, NULL};
        send_request(errand, "POST", "doctor/reset", "");
    } else {
        drain(errand, chance(0.1) ? "drain" : "undrain", card);
    }
    return true;
}

static bool act(const Daemon *daemon, Errand *errand, const Errand *others)
{
    bool is_admin = world->caller == geteuid();

    if (chance(0.05)) {
        look(daemon, errand);
        return true;
    }
    if (chance(0.3))
        return steer_any(daemon, errand, others);
    if (is_admin)
        return errand == others && administer(errand);
    if (queue_count(daemon->queue, world->caller) >= world->most_jobs ||
        MAX(world->last_id, world->n_orders) > MAX_JOBS - 100)
        return false;
    submit(errand);
    return true;
}

void users_act(const Daemon *daemon)
{
    Errand errands[MOST_AT_ONCE];
    unsigned n_errands = 0;

    world->caller = chance(0.1) ? geteuid() : FIRST_UID + pick(N_USERS);
    for (unsigned n_left = 1 + pick(MOST_AT_ONCE); n_left > 0; n_left--)
        n_errands += act(daemon, &errands[n_errands], errands);
    await(daemon, errands, n_errands);
}

static bool let_go(const Daemon *daemon, Errand *errand)
{
    const Inventory *inventory = monitor_inventory(daemon->monitor);

    for (unsigned i = 0; i < inventory->n_gpus; i++) {
        if (inventory->gpus[i].problem) {
            drain(errand, "undrain", card_find(inventory->gpus[i].uuid));
            return true;
        }
    }
    FOR_EACH_OPEN_JOB(id)
    {
        const Job *job = queue_find(daemon->queue, id);

        if (job && !job->array &&
            (job->state == JOB_HELD ||
             (job->state == JOB_SUSPENDED && job->moves.wake == WAKE_BY_HAND))) {
            steer(errand, job->state == JOB_HELD ? "release" : "resume", id, "");
            return true;
        }
    }
    return false;
}

void users_let_go(const Daemon *daemon)
{
    Errand errand;

    world->caller = geteuid();
    await(daemon, &errand, let_go(daemon, &errand));
}
