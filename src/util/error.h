/*
 * The project's errors. A message says what failed, on what, and what to do about it. The code
 * decides the HTTP status and the exit status, and nothing else.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAIRSLICE_ERROR fairslice_error_quark()
#define EXIT_USAGE 2

typedef enum {
    ERROR_FAILED,
    ERROR_USAGE, /* a wrong call or unreadable input */
    ERROR_DENIED,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,    /* not possible in the job's present state */
    ERROR_UNAVAILABLE, /* no daemon, no driver or no disk space */
    ERROR_UNSAVED,     /* the change is in force, but not on disk */
} ErrorCode;

GQuark fairslice_error_quark(void);

void error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets ERROR_FAILED with the text of errno after the message. Keeps errno. */
void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For "return fail(error, ...)". Macros, so that static analysis sees the result. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)

bool error_is(const GError *error, ErrorCode code);
int error_http_status(const GError *error);
ErrorCode error_code_for_http(int status);

/* Writes "fairslice: " and a line to stderr, made safe for a terminal. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says the message and returns the exit status that goes with it. */
int error_report(const GError *error);
