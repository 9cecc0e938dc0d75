/* The table of models. The state file holds indices into it, so new rows go at the end. */
#include "machine/model.h"

const Model models[] = {
    {"k80", "Tesla K80", 12 * GIB, 25, 3, 7, 13, 824, 149, 0x102d},
    {"p100", "Tesla P100-PCIE-16GB", 16 * GIB, 60, 6, 0, 56, 1329, 250, 0x15f8},
    {"v100", "Tesla V100-SXM2-16GB", 16 * GIB, 100, 7, 0, 80, 1530, 300, 0x1db1},
    {"t4", "Tesla T4", 16 * GIB, 45, 7, 5, 40, 1590, 70, 0x1eb8},
    {"rtx3090", "NVIDIA GeForce RTX 3090", 24 * GIB, 140, 8, 6, 82, 1695, 350, 0x2204},
    {"a100", "NVIDIA A100-SXM4-40GB", 40 * GIB, 220, 8, 0, 108, 1410, 400, 0x20b0},
    {"h100", "NVIDIA H100 80GB HBM3", 80 * GIB, 450, 9, 0, 132, 1980, 700, 0x2330},
};

const size_t n_models = sizeof models / sizeof models[0];

const DriverRelease driver_releases[] = {
    {"595", "595.45.04", true, true},
    {"570", "570.124.06", true, false},
    {"550", "550.144.03", false, false},
};

const size_t n_driver_releases = sizeof driver_releases / sizeof driver_releases[0];
