/*
 * How a checkpoint call reaches the process that it is about. That process does the work, in a
 * thread of its own, one call at a time. So a call that has been posted is carried out in full
 * even if its caller dies, and one that has not has no effect.
 */
#pragma once

#include "machine/machine.h"

/* Returns the caller's mailbox, or NULL if all are taken. */
Mailbox *mailbox_open(const Machine *machine);

/* Waits for a call, which must then be answered. It may return false before the time is up. */
bool mailbox_receive(const Machine *machine, Mailbox *mailbox, int64_t timeout_ns, Call *call);
void mailbox_answer(Mailbox *mailbox, Answer answer);

/* Waits for the answer of process @pid. Returns false if it has no mailbox, or ends first. */
bool mailbox_send(const Machine *machine, pid_t pid, Call call, Answer *answer);
