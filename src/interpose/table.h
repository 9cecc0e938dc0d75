/* A hash table of records about the driver's handles. The caller locks it. All zeros is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of a record. Records belong to the caller. */
typedef struct TableNode {
    struct TableNode *next;
    uint64_t key;
} TableNode;

#define TABLE_FIRST_BUCKETS 16

typedef struct {
    TableNode **buckets; /* NULL while first_buckets are in use */
    size_t n_buckets;
    size_t n_nodes;
    TableNode *first_buckets[TABLE_FIRST_BUCKETS];
} Table;

typedef bool TableFilter(const TableNode *node, const void *data);

/* Cannot fail: without memory the table only gets slower. */
void table_put(Table *table, TableNode *node);

/* These return the record, or NULL. */
void *table_find(Table *table, uint64_t key);
void *table_find_if(Table *table, TableFilter *matches, const void *data);
void *table_take(Table *table, uint64_t key);

/* Removes the records that match, and returns them as a list. */
TableNode *table_take_if(Table *table, TableFilter *matches, const void *data);
