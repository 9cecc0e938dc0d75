/* Memory accounts in the shared file. See account.h. */
#include "machine/account.h"

Account *account_open(const Machine *machine, unsigned gpu)
{
    Gpu *shared = &machine->file->gpus[gpu];
    int slot = machine_claim(machine, shared->account_owners, MAX_PROCESSES);

    if (slot < 0)
        return NULL;
    shared->accounts[slot].bytes = 0;
    shared->accounts[slot].managed_bytes = 0;
    shared->account_owners[slot] = machine->self;

    uint32_t count = shared->n_accounts;

    while (count <= (uint32_t)slot &&
           !atomic_compare_exchange_weak(&shared->n_accounts, &count, slot + 1))
        continue;
    return &shared->accounts[slot];
}

unsigned accounts_count(const Machine *machine, unsigned gpu)
{
    unsigned count = machine->file->gpus[gpu].n_accounts;

    return count < MAX_PROCESSES ? count : MAX_PROCESSES;
}

uint64_t accounts_capacity_bytes(const Machine *machine, unsigned gpu)
{
    return machine_model(machine, gpu)->mem_bytes - DRIVER_RESERVE_BYTES;
}

typedef enum {
    SUM_LIVE_AND_DEAD, /* an upper bound that takes no system call */
    SUM_LIVE,
    SUM_LIVE_WITH_MANAGED,
} Sum;

static uint64_t sum_accounts(const Machine *machine, unsigned gpu, Sum sum)
{
    Gpu *shared = &machine->file->gpus[gpu];
    uint64_t total = 0;

    for (unsigned i = 0; i < accounts_count(machine, gpu); i++) {
        /* The owner is read first: by the time that it names a process, the slot is cleared. */
        uint64_t owner = shared->account_owners[i];
        uint64_t bytes = shared->accounts[i].bytes;

        if (sum == SUM_LIVE_WITH_MANAGED)
            bytes += shared->accounts[i].managed_bytes;
        if (bytes && (sum == SUM_LIVE_AND_DEAD || machine_is_alive(machine, owner, NULL)))
            total += bytes;
    }
    return total;
}

uint64_t accounts_used_bytes(const Machine *machine, unsigned gpu)
{
    uint64_t used = sum_accounts(machine, gpu, SUM_LIVE_WITH_MANAGED);
    uint64_t capacity = accounts_capacity_bytes(machine, gpu);

    return used < capacity ? used : capacity;
}

static bool has_room(const Machine *machine, unsigned gpu, uint64_t bytes)
{
    uint64_t capacity = accounts_capacity_bytes(machine, gpu);

    return bytes <= capacity &&
           (sum_accounts(machine, gpu, SUM_LIVE_AND_DEAD) <= capacity - bytes ||
            sum_accounts(machine, gpu, SUM_LIVE) <= capacity - bytes);
}

bool account_charge(const Machine *machine, unsigned gpu, Account *account, uint64_t bytes)
{
    /* Of two that race for the last bytes, at least one sees the other and steps back. */
    while (has_room(machine, gpu, bytes)) {
        account->bytes += bytes;
        if (has_room(machine, gpu, 0))
            return true;
        account->bytes -= bytes;
    }
    return false;
}
