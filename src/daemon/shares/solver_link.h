/* The child that solves for the shares, so that no solver can stall or crash the daemon. */
#pragma once

#include <event2/event.h>
#include <glib.h>

typedef struct SolverLink SolverLink;

/* Gets the solver's @line, or else the @problem. */
typedef void SolverFunc(const char *line, const char *problem, void *data);

/* The child starts at the first question, and again after a failure. */
SolverLink *solver_link_new(struct event_base *base, SolverFunc *on_answer, void *data);
void solver_link_free(SolverLink *link);

/* Sends a request of allocate/shares_wire.h. Ask again only after the answer, which may be at once.
 */
void solver_link_ask(SolverLink *link, const char *line);

/* Ends the child, if there is one. No answer comes. */
void solver_link_stop(SolverLink *link);
