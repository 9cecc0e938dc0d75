/* Charges by handle. */
#include "interpose/ledger.h"

#include <pthread.h>
#include <stdlib.h>

#include "interpose/cap.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table ledgers[N_LEDGERS];

static void drop(Charge *charge)
{
    budget_release(charge->device, charge->kind, charge->bytes);
    free(charge);
}

static void keep(Charge *charge)
{
    pthread_mutex_lock(&lock);
    /* A handle that comes round again was freed in some way that no wrapper saw. */
    Charge *stale = table_take(&ledgers[charge->ledger], charge->node.key);
    table_put(&ledgers[charge->ledger], &charge->node);
    pthread_mutex_unlock(&lock);
    if (stale)
        drop(stale);
}

CUresult ledger_charge(int device, MemoryKind kind, uint64_t bytes, Charge **charge)
{
    *charge = NULL;
    if (device == NO_DEVICE || bytes == 0)
        return CUDA_SUCCESS;

    CUresult result = cap_charge(device, kind, bytes);

    if (result != CUDA_SUCCESS)
        return result;
    *charge = malloc(sizeof **charge);
    if (!*charge) {
        budget_release(device, kind, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    **charge = (Charge){.device = device, .kind = kind, .bytes = bytes};
    CUDA(cuCtxGetCurrent, &(*charge)->context);
    return CUDA_SUCCESS;
}

CUresult ledger_raise(Charge *charge, uint64_t bytes)
{
    if (!charge || bytes <= charge->bytes)
        return CUDA_SUCCESS;
    if (!budget_try_charge(charge->device, charge->kind, bytes - charge->bytes))
        return cap_refuse();
    charge->bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult ledger_enter(Charge *charge, CUresult result, Ledger ledger, uint64_t handle)
{
    if (charge && result != CUDA_SUCCESS) {
        drop(charge);
    } else if (charge) {
        charge->ledger = ledger;
        charge->node.key = handle;
        if (ledger == LEDGER_CONTEXTS)
            charge->context = (CUcontext)(uintptr_t)handle;
        budget_note_peak(charge->device);
        keep(charge);
    }
    return result;
}

Charge *ledger_take(Ledger ledger, uint64_t handle)
{
    if (!job_slot())
        return NULL;
    pthread_mutex_lock(&lock);
    Charge *charge = table_take(&ledgers[ledger], handle);
    pthread_mutex_unlock(&lock);
    return charge;
}

CUresult ledger_release(Charge *charge, CUresult result)
{
    if (charge && result == CUDA_SUCCESS)
        drop(charge);
    else if (charge)
        keep(charge);
    return result;
}

static bool is_of_context(const TableNode *node, const void *context)
{
    return ((const Charge *)node)->context == context;
}

void ledger_release_context(CUcontext context)
{
    for (Ledger ledger = 0; ledger < N_LEDGERS; ledger++) {
        pthread_mutex_lock(&lock);
        TableNode *taken = table_take_if(&ledgers[ledger], is_of_context, context);
        pthread_mutex_unlock(&lock);
        for (TableNode *next; taken; taken = next) {
            next = taken->next;
            drop((Charge *)taken);
        }
    }
}
