/* Kernels, as far as the emulator knows them: a name, the layout of parameters, perhaps a twin. */
#pragma once

#include "cuda/context.h"
#include "twin.h"

#define MAX_PARAMS 256
#define MAX_PARAM_BYTES 32764

/* Where each parameter lies in the buffer that holds them all. */
typedef struct {
    unsigned n_params;
    unsigned bytes;
    struct {
        uint16_t offset, bytes;
    } params[MAX_PARAMS];
} Signature;

typedef enum {
    BEHAVIOUR_TWIN, /* or nothing, if it has none */
    BEHAVIOUR_SPIN,
    BEHAVIOUR_MEET,
} Behaviour;

typedef struct Function Function;

struct Function {
    Function *next; /* in its module */
    CUfunction handle;
    Context *context; /* NULL for a library's, which runs in any */
    Behaviour behaviour;
    TwinKernel *twin;
    TwinDuration *twin_duration;
    Signature signature;
    int max_dynamic_shared_bytes;

    /* What cuLaunchGrid uses. */
    unsigned preset_block[3];
    char preset_params[256];
    size_t preset_bytes;

    char name[];
};

/* Blanks out the comments in @ptx. */
void ptx_strip_comments(char *ptx);

/* Returns what follows the name of the kernel @name, or NULL. A NULL @name matches any. */
const char *ptx_find_entry(const char *ptx, const char *name);

/* Reads the parameter list at @text. Returns false, and leaves no parameters, if it cannot. */
bool ptx_parse_signature(const char *text, Signature *signature);
