/* The job's processes, which are the keeper's descendants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

void processes_signal(int number);
void processes_continue(void);
bool process_ignores(pid_t pid, int number);

/*
 * Sends the signal to the outermost processes that have a handler for it, so that it gets past a
 * wrapping shell and spares a program's workers. If there are none, it goes to @program.
 */
void processes_warn(int number, pid_t program);

/*
 * Returns the host memory that they hold if that is over @limit_bytes, and else 0. A page that
 * several share counts once. Mapped files do not count, as the kernel can drop their pages.
 */
uint64_t processes_excess_memory(uint64_t limit_bytes);
