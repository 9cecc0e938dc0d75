/*
 * A GPU-second spent at time t weighs 2^(-(now - t) / half-life). A charge over a span is the
 * integral of that, so the result does not depend on how often a job is charged.
 */
#include "policy/usage.h"

#include <math.h>

double usage_cost(double gpu_time_s, double reserved_gpus, double elapsed_s)
{
    return fmax(gpu_time_s, reserved_gpus * elapsed_s);
}

double usage_at(const Usage *usage, double now, double half_life_s)
{
    /* A clock that is set back must not make usage grow. */
    return usage->gpu_s * exp2(-fmax(now - usage->at, 0) / half_life_s);
}

void usage_charge(Usage *usage, double gpu_s, double from, double until, double half_life_s)
{
    double span = (until - from) * M_LN2 / half_life_s;
    Usage added = {span > 0 ? gpu_s * -expm1(-span) / span : gpu_s, until};
    double now = fmax(usage->at, until);

    *usage = (Usage){usage_at(usage, now, half_life_s) + usage_at(&added, now, half_life_s), now};
}
