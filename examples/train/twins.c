/*
 * What the emulator runs in place of kernels.ptx: the same operations in the same order. This
 * file is compiled without contraction into fused multiply-adds, which would round differently.
 */
#include "twin.h"

/* Estimates for a V100. Kernels this small are bound by latency, not by arithmetic. */
#define KERNEL_START_NS 3000
#define DEPENDENT_LOAD_NS 150

TwinKernel fairslice_twin_multiply, fairslice_twin_rectify, fairslice_twin_add_scaled;
TwinDuration fairslice_twin_multiply_ns, fairslice_twin_rectify_ns, fairslice_twin_add_scaled_ns;

static size_t count_at(const TwinLaunch *launch, unsigned param)
{
    return *(const uint32_t *)launch->params[param];
}

static float *floats_at(const TwinLaunch *launch, unsigned param, size_t count)
{
    return launch->memory(launch, *(const uint64_t *)launch->params[param], count * sizeof(float));
}

/* An element that no thread of the grid stands for is left alone, as on a GPU. */
static size_t covered(const TwinLaunch *launch, size_t count)
{
    size_t n_threads = (size_t)launch->grid[0] * launch->block[0];

    return count < n_threads ? count : n_threads;
}

void fairslice_twin_multiply(const TwinLaunch *launch)
{
    size_t rows = count_at(launch, 3), cols = count_at(launch, 4), depth = count_at(launch, 5);
    size_t left_row = count_at(launch, 6), left_col = count_at(launch, 7);
    size_t right_row = count_at(launch, 8), right_col = count_at(launch, 9);
    float *product = floats_at(launch, 0, rows * cols);
    float *left = floats_at(launch, 1, (rows - 1) * left_row + (depth - 1) * left_col + 1);
    float *right = floats_at(launch, 2, (depth - 1) * right_row + (cols - 1) * right_col + 1);

    if (!product || !left || !right)
        return;
    for (size_t i = 0, n = covered(launch, rows * cols); i < n; i++) {
        const float *a = left + i / cols * left_row;
        const float *b = right + i % cols * right_col;
        float sum = 0;

        for (size_t k = 0; k < depth; k++)
            sum += a[k * left_col] * b[k * right_row];
        product[i] = sum;
    }
}

uint64_t fairslice_twin_multiply_ns(const TwinLaunch *launch)
{
    return KERNEL_START_NS + count_at(launch, 5) * DEPENDENT_LOAD_NS;
}

void fairslice_twin_rectify(const TwinLaunch *launch)
{
    size_t count = covered(launch, count_at(launch, 2));
    float *values = floats_at(launch, 0, count);
    const float *gates = floats_at(launch, 1, count);

    if (!values || !gates)
        return;
    for (size_t i = 0; i < count; i++)
        values[i] = gates[i] > 0 ? values[i] : 0;
}

uint64_t fairslice_twin_rectify_ns(const TwinLaunch *launch)
{
    return KERNEL_START_NS + DEPENDENT_LOAD_NS;
}

void fairslice_twin_add_scaled(const TwinLaunch *launch)
{
    size_t count = covered(launch, count_at(launch, 3));
    float *sums = floats_at(launch, 0, count);
    const float *terms = floats_at(launch, 1, count);
    float scale = *(const float *)launch->params[2];

    if (!sums || !terms)
        return;
    for (size_t i = 0; i < count; i++)
        sums[i] += scale * terms[i];
}

uint64_t fairslice_twin_add_scaled_ns(const TwinLaunch *launch)
{
    return KERNEL_START_NS + DEPENDENT_LOAD_NS;
}
