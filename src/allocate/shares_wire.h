/*
 * Shares, solved by a child, so that a solver that crashes or hangs harms nothing.
 *
 * Start "fairslice-allocate --serve" with helper_spawn() and one end of a socket pair. It answers
 * each line with a line, keeps its warm state between them, and exits when the socket closes or its
 * parent dies. If it misses a deadline, kill it and start another. Then:
 *
 *     types = job_types_new(&input);
 *     send shares_wire_request(types, input.policy), and later, with the line that comes back:
 *     shares = shares_wire_finish(types, line, &error);
 *
 * A request is {"policy", "gpus", "speeds", "weights", "demands", "tenants"}: the arrays of an
 * AllocateProblem, with null for no limit. "tenants" is optional, and "cold": true drops the warm
 * state first. A reply is {"gpus", "objective", "solve_s"}, with the CPU time, or {"error"}.
 */
#pragma once

#include "allocate/job_types.h"
#include "util/json.h"

#define SHARES_WIRE_PROGRAM "fairslice-allocate"
#define SHARES_WIRE_MAX_LINE_BYTES (16 << 20)

/* Returns the line, with its ending. The caller frees it. */
char *shares_wire_request(const JobTypes *types, AllocatePolicy policy);

/* Returns the shares, or NULL if @reply is an error or makes no sense. The caller frees them. */
Shares *shares_wire_finish(const JobTypes *types, const char *reply, GError **error);

/* For both ends: arrays of numbers that are at least 0, with null for INFINITY. */
json_t *shares_wire_pack(const double *numbers, size_t n);

/* Returns NULL unless @array is @n such numbers. The caller frees them. */
double *shares_wire_unpack(const json_t *array, size_t n);
