/* The forward and backward passes, as launches of three kernels on the default stream. */
#include "model.h"

#include "ptx.h"

#define BLOCK_THREADS 128

static uint32_t count_of(Matrix matrix)
{
    return matrix.rows * matrix.cols;
}

static Matrix matrix_new(uint32_t rows, uint32_t cols)
{
    Matrix matrix = {.rows = rows, .cols = cols, .row_step = cols, .col_step = 1};

    MUST(cuMemAlloc_v2(&matrix.address, count_of(matrix) * sizeof(float)));
    return matrix;
}

static Matrix transposed(Matrix matrix)
{
    return (Matrix){matrix.address, matrix.cols, matrix.rows, matrix.col_step, matrix.row_step};
}

static void upload(Matrix matrix, const void *values)
{
    MUST(cuMemcpyHtoD_v2(matrix.address, values, count_of(matrix) * sizeof(float)));
}

static void download(void *values, Matrix matrix)
{
    MUST(cuMemcpyDtoH_v2(values, matrix.address, count_of(matrix) * sizeof(float)));
}

static void launch(CUfunction kernel, uint32_t n_threads, void **params)
{
    unsigned n_blocks = (n_threads + BLOCK_THREADS - 1) / BLOCK_THREADS;

    MUST(cuLaunchKernel(kernel, n_blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL, params, NULL));
}

static void multiply(const Model *model, Matrix product, Matrix left, Matrix right)
{
    launch(model->multiply, count_of(product),
           (void *[]){&product.address, &left.address, &right.address, &left.rows, &right.cols,
                      &left.cols, &left.row_step, &left.col_step, &right.row_step,
                      &right.col_step});
}

static void rectify(const Model *model, Matrix values, Matrix gates)
{
    uint32_t count = count_of(values);

    launch(model->rectify, count, (void *[]){&values.address, &gates.address, &count});
}

static void add_scaled(const Model *model, Matrix sums, float scale, Matrix terms)
{
    uint32_t count = count_of(sums);

    launch(model->add_scaled, count, (void *[]){&sums.address, &terms.address, &scale, &count});
}

Model model_new(const Weights *weights)
{
    CUmodule module;
    Model model = {
        .inputs = matrix_new(BATCH, N_INPUTS),
        .targets = matrix_new(BATCH, N_CLASSES),
        .hidden = matrix_new(BATCH, N_HIDDEN),
        .outputs = matrix_new(BATCH, N_CLASSES),
        .first = matrix_new(N_INPUTS, N_HIDDEN),
        .second = matrix_new(N_HIDDEN, N_CLASSES),
        .hidden_gradient = matrix_new(BATCH, N_HIDDEN),
        .first_gradient = matrix_new(N_INPUTS, N_HIDDEN),
        .second_gradient = matrix_new(N_HIDDEN, N_CLASSES),
    };

    MUST(cuModuleLoadData(&module, TRAIN_PTX));
    MUST(cuModuleGetFunction(&model.multiply, module, "multiply"));
    MUST(cuModuleGetFunction(&model.rectify, module, "rectify"));
    MUST(cuModuleGetFunction(&model.add_scaled, module, "add_scaled"));
    upload(model.first, weights->first);
    upload(model.second, weights->second);
    return model;
}

Scores model_forward(const Model *model, const Batch *batch)
{
    Scores scores;

    upload(model->inputs, batch->inputs);
    upload(model->targets, batch->targets.of);
    multiply(model, model->hidden, model->inputs, model->first);
    rectify(model, model->hidden, model->hidden);
    multiply(model, model->outputs, model->hidden, model->second);
    download(scores.of, model->outputs);
    return scores;
}

void model_learn(const Model *model, float rate)
{
    /* The outputs become the errors, which are the gradient of half the squared error. */
    const Matrix errors = model->outputs;

    add_scaled(model, errors, -1, model->targets);
    multiply(model, model->second_gradient, transposed(model->hidden), errors);
    multiply(model, model->hidden_gradient, errors, transposed(model->second));
    rectify(model, model->hidden_gradient, model->hidden);
    multiply(model, model->first_gradient, transposed(model->inputs), model->hidden_gradient);
    add_scaled(model, model->first, -rate / BATCH, model->first_gradient);
    add_scaled(model, model->second, -rate / BATCH, model->second_gradient);
}

Weights model_weights(const Model *model)
{
    Weights weights;

    download(weights.first, model->first);
    download(weights.second, model->second);
    return weights;
}
