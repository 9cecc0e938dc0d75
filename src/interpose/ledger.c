/* Charges by handle. */
#include "interpose/ledger.h"

#include <pthread.h>
#include <stdlib.h>

#include "interpose/cap.h"
#include "interpose/devices.h"
#include "interpose/driver.h"
#include "interpose/job.h"
#include "interpose/sizes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table ledgers[N_LEDGERS];

static void drop(Charge *charge)
{
    Charge *page = charge->page;

    budget_release(charge->device, charge->kind, charge->bytes);
    free(charge);
    if (!page)
        return;
    pthread_mutex_lock(&lock);
    bool is_empty = --page->n_packed == 0;

    if (is_empty)
        table_take(&ledgers[LEDGER_PAGES], page->node.key);
    pthread_mutex_unlock(&lock);
    if (is_empty)
        drop(page);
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

static Charge *new_charge(int device, MemoryKind kind, uint64_t bytes)
{
    Charge *charge = malloc(sizeof *charge);

    if (charge) {
        *charge = (Charge){.device = device, .kind = kind, .bytes = bytes};
        CUDA(cuCtxGetCurrent, &charge->context);
    }
    return charge;
}

CUresult ledger_charge(int device, MemoryKind kind, uint64_t bytes, Charge **charge)
{
    *charge = NULL;
    if (device == NO_DEVICE)
        return CUDA_SUCCESS;

    CUresult result = cap_charge(device, kind, bytes);

    if (result != CUDA_SUCCESS || bytes == 0)
        return result;
    *charge = new_charge(device, kind, bytes);
    if (!*charge) {
        budget_release(device, kind, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return CUDA_SUCCESS;
}

/* Adds an allocation to the page with @key, which is @fresh if there is none. Returns the page. */
static Charge *join_page(uint64_t key, Charge *fresh)
{
    pthread_mutex_lock(&lock);
    Charge *page = table_find(&ledgers[LEDGER_PAGES], key);

    if (!page && fresh) {
        page = fresh;
        page->node.key = key;
        page->context = NULL; /* it goes with its last allocation */
        table_put(&ledgers[LEDGER_PAGES], &page->node);
    }
    if (page)
        page->n_packed++;
    pthread_mutex_unlock(&lock);
    if (fresh && page != fresh)
        drop(fresh);
    return page;
}

static CUresult charge_page(Charge *charge, uint64_t address)
{
    charge->page = join_page(address / SIZE_PAGE_BYTES, NULL);
    if (charge->page)
        return CUDA_SUCCESS;

    /* The driver has given the page already, so measuring now would count it twice. */
    if (!budget_try_charge(charge->device, MEMORY_DEVICE, SIZE_PAGE_BYTES))
        return CUDA_ERROR_OUT_OF_MEMORY;

    Charge *fresh = new_charge(charge->device, MEMORY_DEVICE, SIZE_PAGE_BYTES);

    if (!fresh) {
        budget_release(charge->device, MEMORY_DEVICE, SIZE_PAGE_BYTES);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    charge->page = join_page(address / SIZE_PAGE_BYTES, fresh);
    return CUDA_SUCCESS;
}

CUresult ledger_enter_pointer(Charge *charge, int device, uint64_t address, uint64_t bytes)
{
    CUresult result = CUDA_SUCCESS;

    if (device == NO_DEVICE)
        return result;
    if (!charge && !(charge = new_charge(device, MEMORY_DEVICE, 0)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (bytes <= SIZE_MAX_PACKED_BYTES)
        result = charge_page(charge, address);
    else if (bytes > charge->bytes &&
             !budget_try_charge(device, MEMORY_DEVICE, bytes - charge->bytes))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    else if (bytes > charge->bytes)
        charge->bytes = bytes;
    return ledger_enter(charge, result, LEDGER_POINTERS, address);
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
        /* How the driver pads and packs arrays is its own affair. */
        if (ledger == LEDGER_ARRAYS)
            budget_mark_stale();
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
    for (Ledger ledger = 0; context && ledger < N_LEDGERS; ledger++) {
        pthread_mutex_lock(&lock);
        TableNode *taken = table_take_if(&ledgers[ledger], is_of_context, context);
        pthread_mutex_unlock(&lock);
        for (TableNode *next; taken; taken = next) {
            next = taken->next;
            drop((Charge *)taken);
        }
    }
}
