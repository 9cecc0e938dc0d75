/* Passing checkpoint calls between processes. See mailbox.h. */
#include "machine/mailbox.h"

#include "util/futex.h"

/* A death rings no bell, so a waiter looks this often. */
#define LIVENESS_POLL_NS (10 * NS_PER_MS)

Mailbox *mailbox_open(const Machine *machine)
{
    int slot = machine_claim(machine, machine->file->mailbox_owners, MAX_MAILBOXES);

    if (slot < 0)
        return NULL;

    Mailbox *mailbox = &machine->file->mailboxes[slot];

    mailbox->n_answered = mailbox->n_posted;
    machine->file->mailbox_owners[slot] = machine->self;
    return mailbox;
}

bool mailbox_receive(const Machine *machine, Mailbox *mailbox, int64_t timeout_ns, Call *call)
{
    uint32_t n_answered = mailbox->n_answered;

    futex_wait(&mailbox->n_posted, n_answered, timeout_ns);
    if (mailbox->n_posted == n_answered)
        return false;
    *call = mailbox->call;
    if (call->addressee == machine->self)
        return true;
    mailbox_answer(mailbox, (Answer){0}); /* it was meant for the last owner */
    return false;
}

void mailbox_answer(Mailbox *mailbox, Answer answer)
{
    mailbox->answer = answer;
    futex_ring(&mailbox->n_answered);
}

static Mailbox *find(const Machine *machine, pid_t pid, uint64_t *process)
{
    for (unsigned i = 0; i < MAX_MAILBOXES; i++) {
        pid_t owner_pid = 0;

        *process = machine->file->mailbox_owners[i];
        if (machine_is_alive(machine, *process, &owner_pid) && owner_pid == pid)
            return &machine->file->mailboxes[i];
    }
    return NULL;
}

/* Returns false if @process ends first. */
static bool await_answers(const Machine *machine, Mailbox *mailbox, uint64_t process)
{
    for (;;) {
        uint32_t n_answered = mailbox->n_answered;

        if (!machine_is_alive(machine, process, NULL))
            return false;
        if (n_answered == mailbox->n_posted)
            return true;
        futex_wake(&mailbox->n_posted);
        futex_wait(&mailbox->n_answered, n_answered, LIVENESS_POLL_NS);
    }
}

static void take_turn(const Machine *machine, Mailbox *mailbox)
{
    for (;;) {
        uint64_t caller = mailbox->caller;

        if (!machine_is_alive(machine, caller, NULL) &&
            atomic_compare_exchange_strong(&mailbox->caller, &caller, machine->self))
            return;
        clock_sleep_ns(LIVENESS_POLL_NS);
    }
}

bool mailbox_send(const Machine *machine, pid_t pid, Call call, Answer *answer)
{
    Mailbox *mailbox = find(machine, pid, &call.addressee);

    if (!mailbox)
        return false;
    take_turn(machine, mailbox);

    /* The call of a caller that died may still be in progress. */
    bool is_alive = await_answers(machine, mailbox, call.addressee);

    if (is_alive) {
        mailbox->call = call;
        mailbox->n_posted++;
        is_alive = await_answers(machine, mailbox, call.addressee);
        *answer = mailbox->answer;
    }
    mailbox->caller = 0;
    return is_alive;
}
