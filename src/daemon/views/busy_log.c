/* A ring with a slot for every few seconds. A slot says which time it is of, so gaps stay gaps. */
#include "daemon/views/busy_log.h"

#include <math.h>

#include "daemon/api/json_writer.h"
#include "policy/placement.h"

#define SLOT_S 5
#define MAX_POINTS 120

struct BusyLog {
    int64_t n_slots;
    int32_t *numbers;                      /* of the slots, counted from the epoch */
    uint8_t *percents[PLACEMENT_MAX_GPUS]; /* plus one, so 0 is unknown; NULL if never read */
    double sums[PLACEMENT_MAX_GPUS];       /* over the present slot */
    unsigned n_readings;
};

BusyLog *busy_log_new(unsigned keep_s)
{
    BusyLog *log = g_new0(BusyLog, 1);

    log->n_slots = keep_s / SLOT_S + 1;
    log->numbers = g_new0(int32_t, log->n_slots);
    return log;
}

void busy_log_free(BusyLog *log)
{
    for (unsigned gpu = 0; gpu < PLACEMENT_MAX_GPUS; gpu++)
        g_free(log->percents[gpu]);
    g_free(log->numbers);
    g_free(log);
}

void busy_log_add(BusyLog *log, const Inventory *inventory, double now)
{
    int64_t number = (int64_t)(now / SLOT_S), slot = number % log->n_slots;

    log->n_readings = log->numbers[slot] == number ? log->n_readings + 1 : 1;
    log->numbers[slot] = (int32_t)number;
    for (unsigned gpu = 0; gpu < inventory->n_gpus; gpu++) {
        double busy = inventory->gpus[gpu].utilisation;

        if (!log->percents[gpu])
            log->percents[gpu] = g_new0(uint8_t, log->n_slots);
        log->sums[gpu] = (log->n_readings > 1 ? log->sums[gpu] : 0) + CLAMP(busy, 0, 1);
        log->percents[gpu][slot] =
            busy < 0 ? 0 : (uint8_t)(1 + lround(100 * log->sums[gpu] / log->n_readings));
    }
}

static void write_mean(const BusyLog *log, GString *out, unsigned gpu, int64_t first, int64_t count)
{
    unsigned sum = 0, n_known = 0;

    for (int64_t number = MAX(first, 0); log->percents[gpu] && number < first + count; number++) {
        int64_t slot = number % log->n_slots;

        if (log->numbers[slot] == number && log->percents[gpu][slot] > 0) {
            sum += log->percents[gpu][slot] - 1U;
            n_known++;
        }
    }
    if (n_known > 0)
        g_string_append_printf(out, "%u", sum / n_known);
    else
        g_string_append(out, "null");
}

void busy_log_write(const BusyLog *log, GString *out, unsigned n_gpus, double now, unsigned span_s)
{
    int64_t stride = MAX(span_s / (SLOT_S * MAX_POINTS), 1), last = (int64_t)(now / SLOT_S);
    /* Points keep their bounds from one request to the next, so a chart does not shimmer. */
    int64_t first = (last - span_s / SLOT_S) / stride * stride;

    write_int(out, "step_s", stride * SLOT_S);
    write_int(out, "busy_from", first * SLOT_S);
    write_raw(out, "busy_percent", "[");
    for (unsigned gpu = 0; gpu < n_gpus; gpu++) {
        g_string_append(out, gpu ? ",[" : "[");
        for (int64_t number = first; number <= last; number += stride) {
            if (number > first)
                g_string_append_c(out, ',');
            write_mean(log, out, gpu, number, stride);
        }
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, ']');
}
