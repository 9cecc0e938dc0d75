/* The results as tables for a terminal. */
#pragma once

#include "simulate/command/summary.h"
#include "util/units.h"

/* Returns a length of time as the tables write it. */
UnitText tables_format_time(double seconds);

void tables_print(const Options *options, const Summary *summary);
