/* Making, translating and printing errors. */
#include "util/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/text.h"

static const int HTTP_STATUS[] = {
    [ERROR_FAILED] = 500,    [ERROR_USAGE] = 400,    [ERROR_DENIED] = 403,
    [ERROR_NOT_FOUND] = 404, [ERROR_CONFLICT] = 409, [ERROR_UNAVAILABLE] = 503,
    [ERROR_UNSAVED] = 507,
};

GQuark fairslice_error_quark(void)
{
    return g_quark_from_static_string("fairslice-error");
}

void error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(FAIRSLICE_ERROR, (int)code, format, args));
    va_end(args);
}

void error_set_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list args;

    va_start(args, format);
    char *what = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(error, ERROR_FAILED, "%s: %s", what, g_strerror(cause));
    g_free(what);
    errno = cause;
}

bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, FAIRSLICE_ERROR, (int)code);
}

int error_http_status(const GError *error)
{
    return HTTP_STATUS[error->domain == FAIRSLICE_ERROR ? error->code : ERROR_FAILED];
}

ErrorCode error_code_for_http(int status)
{
    for (size_t code = 0; code < G_N_ELEMENTS(HTTP_STATUS); code++) {
        if (HTTP_STATUS[code] == status)
            return (ErrorCode)code;
    }
    return ERROR_FAILED;
}

void say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = text_safe(message);
    fprintf(stderr, "fairslice: %s\n", safe);
}

int error_report(const GError *error)
{
    say("%s", error->message);
    return error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}
