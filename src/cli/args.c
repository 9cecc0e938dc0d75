/* One argp parser for all the simple commands. */
#include "cli/args.h"

#include "util/text.h"

void args_refuse(const struct argp_state *state, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = text_safe(message);
    argp_error(state, "%s", safe);
}

static void add_id(Args *args, const char *text, const struct argp_state *state)
{
    int64_t id = 0;

    if (args->id_count == IDS_NONE || (args->id_count == IDS_ONE && args->ids->len == 1))
        args_refuse(state, "unexpected argument '%s'", text);
    if (!g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, &id, NULL))
        args_refuse(state, "'%s' is not a job id; 'fairslice ps' lists them", text);
    g_array_append_val(args->ids, id);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    Args *args = state->input;

    switch (key) {
    case OPTION_JSON:
        args->json = true;
        return 0;
    case 'a':
        args->all = true;
        return 0;
    case 'f':
        args->follow = true;
        return 0;
    case ARGP_KEY_ARG:
        add_id(args, value, state);
        return 0;
    case ARGP_KEY_NO_ARGS:
        if (args->id_count != IDS_NONE)
            args_refuse(state, "give a job id; 'fairslice ps' lists them");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

Args args_parse(int argc, char **argv, IdCount id_count, const struct argp_option *options,
                const char *doc)
{
    static const char *const USAGE[] = {[IDS_NONE] = NULL, [IDS_ONE] = "ID", [IDS_SOME] = "ID..."};
    struct argp argp = {
        .options = options, .parser = parse_option, .args_doc = USAGE[id_count], .doc = doc};
    Args args = {.id_count = id_count, .ids = g_array_new(FALSE, FALSE, sizeof(int64_t))};

    argp_parse(&argp, argc, argv, 0, NULL, &args);
    return args;
}

void args_clear(Args *args)
{
    g_array_unref(args->ids);
}
