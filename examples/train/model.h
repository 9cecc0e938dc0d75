/* A two-layer perceptron on the GPU, fitted to one-hot targets by squared error and plain SGD. */
#pragma once

#include "support.h"

#define BATCH 32
#define N_INPUTS 8
#define N_HIDDEN 48
#define N_CLASSES 4

typedef struct {
    float first[N_INPUTS][N_HIDDEN];
    float second[N_HIDDEN][N_CLASSES];
} Weights;

/* A number for each class, for each example of a batch. */
typedef struct {
    float of[BATCH][N_CLASSES];
} Scores;

typedef struct {
    float inputs[BATCH][N_INPUTS];
    Scores targets;
} Batch;

/* A matrix in device memory. */
typedef struct {
    CUdeviceptr address;
    uint32_t rows, cols;
    uint32_t row_step, col_step;
} Matrix;

typedef struct {
    CUfunction multiply, rectify, add_scaled;
    Matrix inputs, targets, hidden, outputs;
    Matrix first, second;
    Matrix hidden_gradient, first_gradient, second_gradient;
} Model;

/* Makes a model in the current context, for as long as the program runs. */
Model model_new(const Weights *weights);

/* Returns the model's scores for @batch. */
Scores model_forward(const Model *model, const Batch *batch);

/* Launches a step of gradient descent on the batch that went forward last. */
void model_learn(const Model *model, float rate);

Weights model_weights(const Model *model);
