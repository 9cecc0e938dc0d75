#include "cluster/share_options.h"

#include "allocate/shares.h"
#include "util/text.h"
#include "util/units.h"

enum {
    OPTION_POLICY = 0x300,
    OPTION_ROUND,
    OPTION_TENANTS,
};

static const struct argp_option OPTIONS[] = {
    {"policy", OPTION_POLICY, "NAME", 0, "As for 'fairslice allocate' (oef-coop)", 0},
    {"round", OPTION_ROUND, "TIME", 0, "The length of a round (5m)", 0},
    {"tenants", OPTION_TENANTS, "FILE", 0, "A table of weights, and of speeds on each type", 0},
    {0},
};

double share_options_time(const struct argp_state *state, const char *text)
{
    double seconds = 0;

    if (number_parse(text, &seconds) || !duration_parse(text, &seconds, NULL) || seconds <= 0)
        argp_error(state, "'%s' is not a time above 0 with a unit, such as 30s or 5m", text);
    return seconds;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    ShareOptions *options = state->input;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case ARGP_KEY_INIT:
        *options = (ShareOptions){ALLOCATE_OEF_COOP, SHARES_ROUND_S, NULL};
        return 0;
    case OPTION_POLICY:
        if (!allocate_policy_parse(value, &options->policy, &error)) {
            g_autofree char *safe = text_safe(error->message);

            argp_error(state, "%s", safe);
        }
        return 0;
    case OPTION_ROUND:
        options->round_s = share_options_time(state, value);
        return 0;
    case OPTION_TENANTS:
        options->tenants_path = value;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp SHARE_OPTIONS = {.options = OPTIONS, .parser = parse_option};
