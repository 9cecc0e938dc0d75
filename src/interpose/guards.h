/* What is checked before certain driver calls: that they name no hidden GPU, and their hazards. */
#pragma once

#include "interpose/routes.h"

bool guards_cover(Route route);

/* Reports the call's hazard, if it has one. Returns the error that is to stand for it, if any. */
CUresult guards_check(Route route, const RouteArguments arguments, const void *caller);
