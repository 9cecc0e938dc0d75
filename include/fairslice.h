/*
 * What a job may tell fairslice and ask of it. For C and C++; there is nothing to link, and all of
 * it may be called outside a job.
 */
#ifndef FAIRSLICE_H
#define FAIRSLICE_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Says that @done of the whole job's @total steps are finished, in any unit. It takes a few
 * microseconds, may be called from any thread, and keeps errno. A report that cannot be written,
 * as on a full disk, is dropped. Call it from one rank only.
 */
static inline void fairslice_progress(double done, double total)
{
    const char *path = getenv("FAIRSLICE_PROGRESS");
    int saved_errno = errno;
    FILE *file = path && total > 0 && done >= 0 ? fopen(path, "r+e") : NULL;

    if (file) {
        /* One width, so that it covers the last line, and no decimal mark, which locales change. */
        fprintf(file, "%13.0f/1000000000000\n", done < total ? 1e12 * (done / total) : 1e12);
        fclose(file);
    }
    errno = saved_errno;
}

/*
 * Slices, for a process that runs several models, each from a thread of its own, and can move a
 * model to another GPU between two layers. The models share the job's GPUs by their nice values:
 *
 *     while (has_layers) {
 *         FairsliceSlice slice = fairslice_slice_next(&model, gpu_s);
 *         ...move the activations to slice.gpu, if they are elsewhere...
 *         while (has_layers && fairslice_slice_take(&model, next_layer_s))
 *             ...launch the layer...
 *         ...wait for the layers, and set gpu_s to how long they took...
 *     }
 *     fairslice_slice_rest(&model, gpu_s);
 *
 * Outside a job, a model stays on its first GPU and never waits.
 */

typedef struct {
    int gpu;         /* a CUDA device number */
    double budget_s; /* with what the last slice left over or overran */
} FairsliceSlice;

/* What the library that is loaded into a job offers. Use the functions below instead. */
typedef struct {
    void *(*open)(int nice, int gpu, double move_s);
    FairsliceSlice (*next)(void *model, double gpu_s);
    int (*take)(void *model, double layer_s);
    void (*rest)(void *model, double gpu_s);
    void (*close)(void *model);
} FairsliceCalls;

/* Its fields are private. One thread uses it at a time. */
typedef struct {
    const FairsliceCalls *calls;
    void *scheduled;
    int gpu;
    double taken_s; /* negative before a slice's first layer */
} FairsliceModel;

#define FAIRSLICE_UNSCHEDULED_BUDGET_S 0.02

/* A weak reference, so that a C library which keeps dlsym in libdl needs no -ldl. */
static void *fairslice_dlsym(void *handle, const char *name) __attribute__((weakref("dlsym")));

/*
 * Opens a model with a @nice value from -20 to 19, whose activations begin on @gpu and take about
 * @move_s to move to another. CUDA must have started. Returns 1 if fairslice schedules the model, 0
 * if nothing does, and -1 with errno EINVAL for a value out of range.
 */
static inline int fairslice_model_open(FairsliceModel *model, int nice, int gpu, double move_s)
{
    void *(*find)(void *, const char *) = fairslice_dlsym;

    if (nice < -20 || nice > 19 || gpu < 0 || !(move_s >= 0)) {
        errno = EINVAL;
        return -1;
    }
    model->calls = find ? (const FairsliceCalls *)find(NULL, "fairslice_calls_v1") : NULL;
    model->scheduled = model->calls ? model->calls->open(nice, gpu, move_s) : NULL;
    model->gpu = gpu;
    model->taken_s = -1;
    return model->scheduled != NULL;
}

/*
 * Ends the model's slice, if it has one, and waits for its next. The slice's layers must have
 * finished. @gpu_s is the GPU time that they took, or 0 to have the slice's length count.
 */
static inline FairsliceSlice fairslice_slice_next(FairsliceModel *model, double gpu_s)
{
    FairsliceSlice unscheduled = {model->gpu, FAIRSLICE_UNSCHEDULED_BUDGET_S};

    model->taken_s = -1;
    return model->scheduled ? model->calls->next(model->scheduled, gpu_s) : unscheduled;
}

/* Returns whether the next layer, predicted to take @layer_s, fits. A slice's first always does. */
static inline int fairslice_slice_take(FairsliceModel *model, double layer_s)
{
    if (model->scheduled)
        return model->calls->take(model->scheduled, layer_s);
    if (model->taken_s >= 0 && model->taken_s + layer_s > FAIRSLICE_UNSCHEDULED_BUDGET_S)
        return 0;
    model->taken_s = (model->taken_s > 0 ? model->taken_s : 0) + (layer_s > 0 ? layer_s : 0);
    return 1;
}

/* Ends the model's slice as fairslice_slice_next() does, when it has no more to run for now. */
static inline void fairslice_slice_rest(FairsliceModel *model, double gpu_s)
{
    if (model->scheduled)
        model->calls->rest(model->scheduled, gpu_s);
}

static inline void fairslice_model_close(FairsliceModel *model)
{
    if (model->scheduled)
        model->calls->close(model->scheduled);
    model->scheduled = NULL;
}

#endif
