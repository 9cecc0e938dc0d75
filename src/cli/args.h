/* The arguments of the commands that take job ids and switches, and nothing else. */
#pragma once

#include <argp.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "client/endpoint.h"

#define OPTION_JSON 0x100
#define OPTION_TO 0x1f0
#define OPTION_RESET 0x1f1
#define OPTION_ME 0x1f2
#define ARGP_JSON                                                                                  \
    {                                                                                              \
        "json", OPTION_JSON, NULL, 0, "Print JSON", 0                                              \
    }

typedef enum {
    IDS_NONE,
    IDS_ONE,
    IDS_SOME,
} IdCount;

/* The 4 of "123_4", or the 4 and 99 of "123_[4-99]". What is not given is -1. */
typedef struct {
    int64_t first, last;
} TaskRange;

typedef struct {
    IdCount id_count;
    GArray *ids;    /* int64_t */
    GArray *tasks;  /* TaskRange, for each id as it was given */
    bool json;      /* OPTION_JSON */
    bool all;       /* 'a' */
    bool follow;    /* 'f' */
    bool reset;     /* OPTION_RESET */
    bool me;        /* OPTION_ME, which takes the place of ids */
    const char *to; /* OPTION_TO */
} Args;

/* Like argp, this exits after --help or a wrong call. @options may be NULL. */
Args args_parse(int argc, char **argv, IdCount id_count, const struct argp_option *options,
                const char *doc);
void args_clear(Args *args);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Args, args_clear)

/* Replaces each array's id that came with tasks by their ids. Call it once, before args_id(). */
bool args_resolve(Args *args, const Endpoint *endpoint, GError **error);

static inline int64_t args_id(const Args *args, unsigned position)
{
    return g_array_index(args->ids, int64_t, position);
}

/* Says the message and where to find help, and exits with the status of a wrong call. */
void args_refuse(const struct argp_state *state, const char *format, ...) G_GNUC_PRINTF(2, 3);
