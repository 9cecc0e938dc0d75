/*
 * Who holds a GPU's memory. There is no total to keep consistent: it is the sum over the accounts
 * of live processes, so memory returns the moment that its process dies.
 */
#pragma once

#include "machine/machine.h"

/* Returns a new, empty account for the caller, or NULL if all are taken. */
Account *account_open(const Machine *machine, unsigned gpu);

/* Adds @bytes to the account if the GPU has room. Managed memory gives way, so it is ignored. */
bool account_charge(const Machine *machine, unsigned gpu, Account *account, uint64_t bytes);

/* Returns how many of the GPU's accounts have ever been used. */
unsigned accounts_count(const Machine *machine, unsigned gpu);

/* Returns the memory that processes hold, with as much managed memory as fits. */
uint64_t accounts_used_bytes(const Machine *machine, unsigned gpu);

/* Returns the memory that processes can hold: all but the driver's reserve. */
uint64_t accounts_capacity_bytes(const Machine *machine, unsigned gpu);
