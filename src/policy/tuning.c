#include "policy/tuning.h"

const Tuning TUNING_DEFAULT = {
    .methods = METHOD_BIT(N_METHODS) - 1,

    .settle_s = 30,
    .growth_wait_s = 600,
    .idle_s = 1800,

    .sample_s = 60,
    .turn_s = 300,
    .cost_factor = 10,
    .shorter_by = 2,
    .ageing_s = 7 * 86400,
    .guess_s = 3600,
    .haste = 0.3,
    .lenience_s = 3 * 86400,
    .patience_s = 7 * 86400,
    .aged_turn_s = 1800,
    .fair_margin = 2,
    .faster_by = 1.1,
    .full_load = 1.2,
    .cool_down_s = 20,
};
