/*
 * A helper process that answers each line of JSON with another, within a deadline.
 *
 * The helper enforces the deadline on itself, and ends when its socket closes. So it is never
 * signalled by a pid that may have been used again, and never outlives its purpose.
 */
#pragma once

#include <event2/event.h>

#include "util/helper.h"
#include "util/json.h"

/* Where the helper finds the descriptor that was given to errand_new(). */
#define ERRAND_EXTRA_FD (HELPER_FIRST_FD + 1)

typedef struct Errand Errand;

/* Either @reply or @problem is NULL. The function may ask again, or free the Errand. */
typedef void ErrandFunc(const json_t *reply, const char *problem, void *data);

/*
 * @program is in the private folder. It starts with the first question, and again with the first
 * after a problem. @extra_fd stays the caller's, and may be -1.
 */
Errand *errand_new(struct event_base *base, const char *program, int extra_fd);
void errand_free(Errand *errand);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Errand, errand_free)

/* One question at a time. Takes the object @question. @on_reply is called once, from the loop. */
void errand_ask(Errand *errand, json_t *question, double deadline_s, ErrandFunc *on_reply,
                void *data);

/* For the helper. Returns the next question, or NULL at the end. The caller frees it. */
json_t *errand_receive(void);

/* Takes @reply. */
void errand_reply(json_t *reply);

/* Whether the asker has gone. Waits up to @timeout_ms for that, or for ever if it is -1. */
bool errand_is_abandoned(int timeout_ms);
