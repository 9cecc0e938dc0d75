/*
 * Modules and libraries. Nothing is compiled. An image in which no PTX kernel can be found, such
 * as a cubin, is taken to hold whatever kernel is asked for.
 */
#include "cuda/module.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Context *context; /* NULL for a library */
    char *ptx;
    Function *functions;
} Module;

static void module_free(void *object)
{
    Module *module = object;

    while (module->functions) {
        const Function *function = module->functions;

        module->functions = function->next;
        handle_close(function->handle, KIND_FUNCTION);
    }
    free(module->ptx);
    free(module);
}

/* A binary image reads as a short string, since its header has a zero byte. */
static CUresult load(void **handle, const void *image, bool is_library)
{
    Context *context = NULL;

    ENTER();
    REQUIRE(handle && image, INVALID_VALUE);
    if (!is_library)
        TRY(context_current(&context));

    Module *module = malloc(sizeof *module);
    char *ptx = strdup(image);

    if (!module || !ptx) {
        free(module);
        free(ptx);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    ptx_strip_comments(ptx);
    *module = (Module){context, ptx, NULL};
    *handle = handle_new(KIND_MODULE, module, context, module_free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

static CUresult load_file(void **handle, const char *path, bool is_library)
{
    REQUIRE(path, INVALID_VALUE);

    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    REQUIRE(file, FILE_NOT_FOUND);

    CUresult result = getdelim(&text, &size, '\0', file) > 0 ? load(handle, text, is_library)
                                                             : CUDA_ERROR_INVALID_IMAGE;

    free(text);
    fclose(file);
    return result;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    return load((void **)handle, image, false);
}

/* There is no compiler to give the options to, and its logs are empty. */
CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned n_options,
                            CUjit_option *options, void **values)
{
    REQUIRE(n_options == 0 || (options && values), INVALID_VALUE);
    for (unsigned i = 0; i < n_options; i++) {
        if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
            options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            values[i] = NULL;
    }
    return cuModuleLoadData(handle, image);
}

CUresult cuModuleLoad(CUmodule *handle, const char *path)
{
    return load_file((void **)handle, path, false);
}

CUresult cuLibraryLoadData(CUlibrary *handle, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned n_jit_options, CUlibraryOption *options,
                           void **values, unsigned n_options)
{
    return load((void **)handle, image, true);
}

CUresult cuLibraryLoadFromFile(CUlibrary *handle, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned n_jit_options, CUlibraryOption *options,
                               void **values, unsigned n_options)
{
    return load_file((void **)handle, path, true);
}

CUresult cuModuleUnload(CUmodule handle)
{
    ENTER();
    return handle_close(handle, KIND_MODULE);
}

/* Takes the dynamic linker's lock, so the driver's must not be held. */
static void *find_twin(const char *name, const char *suffix)
{
    char *symbol;

    if (!name || asprintf(&symbol, "fairslice_twin_%s%s", name, suffix) < 0)
        return NULL;

    void *twin = dlsym(RTLD_DEFAULT, symbol);

    dlerror(); /* programs judge their own lookups by it */
    free(symbol);
    return twin;
}

/* A built-in kernel has its own signature, whatever the PTX says. */
static void set_behaviour(Function *function, const char *declaration)
{
    if (strcmp(function->name, "spin_ns") == 0) {
        function->behaviour = BEHAVIOUR_SPIN;
        declaration = "(.u64 ns)";
    } else if (strcmp(function->name, "meet_peer") == 0) {
        function->behaviour = BEHAVIOUR_MEET;
        declaration = "(.u64 mine, .u64 theirs, .u32 value)";
    }

    /* A twin would read parameters that nobody could copy. */
    if (!declaration || !ptx_parse_signature(declaration, &function->signature)) {
        function->twin = NULL;
        function->twin_duration = NULL;
    }
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name)
{
    TwinKernel *twin = (TwinKernel *)find_twin(name, "");
    TwinDuration *twin_duration = (TwinDuration *)find_twin(name, "_ns");

    ENTER();
    REQUIRE(handle && name, INVALID_VALUE);

    Module *module = handle_get(module_handle, KIND_MODULE);

    REQUIRE(module, INVALID_HANDLE);
    for (const Function *known = module->functions; known; known = known->next) {
        if (strcmp(known->name, name) == 0) {
            *handle = known->handle;
            return CUDA_SUCCESS;
        }
    }

    const char *declaration = ptx_find_entry(module->ptx, name);

    REQUIRE(declaration || !ptx_find_entry(module->ptx, NULL), NOT_FOUND);

    Function *function = calloc(1, sizeof *function + strlen(name) + 1);

    REQUIRE(function, OUT_OF_MEMORY);
    memcpy(function->name, name, strlen(name) + 1);
    function->context = module->context;
    function->twin = twin;
    function->twin_duration = twin_duration;
    function->max_dynamic_shared_bytes = 48 * KIB;
    set_behaviour(function, declaration);
    *handle = handle_new(KIND_FUNCTION, function, NULL, free);
    REQUIRE(*handle, OUT_OF_MEMORY);
    function->handle = *handle;
    function->next = module->functions;
    module->functions = function;
    return CUDA_SUCCESS;
}

static CUresult function_find(CUfunction handle, Function **function)
{
    *function = handle_get(handle, KIND_FUNCTION);
    REQUIRE(*function, INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *handle, CUkernel kernel)
{
    Function *function;

    ENTER();
    REQUIRE(handle, INVALID_VALUE);
    TRY(function_find((CUfunction)kernel, &function));
    *handle = function->handle;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    Function *function;

    ENTER();
    REQUIRE(value, INVALID_VALUE);
    TRY(function_find(handle, &function));

    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->max_dynamic_shared_bytes,
    };

    *value = attribute < sizeof values / sizeof values[0] ? values[attribute] : 0;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    Function *function;

    ENTER();
    TRY(function_find(handle, &function));
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        REQUIRE(value >= 0, INVALID_VALUE);
        function->max_dynamic_shared_bytes = value;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncSetBlockShape(CUfunction handle, int x, int y, int z)
{
    Function *function;

    ENTER();
    TRY(function_find(handle, &function));
    memcpy(function->preset_block, (unsigned[]){x, y, z}, sizeof function->preset_block);
    return CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction handle, int offset, void *value, unsigned bytes)
{
    Function *function;

    ENTER();
    TRY(function_find(handle, &function));
    REQUIRE(value && offset >= 0 && (size_t)offset + bytes <= sizeof function->preset_params,
            INVALID_VALUE);
    memcpy(function->preset_params + offset, value, bytes);
    return CUDA_SUCCESS;
}

CUresult cuParamSetSize(CUfunction handle, unsigned bytes)
{
    Function *function;

    ENTER();
    TRY(function_find(handle, &function));
    REQUIRE(bytes <= sizeof function->preset_params, INVALID_VALUE);
    function->preset_bytes = bytes;
    return CUDA_SUCCESS;
}
