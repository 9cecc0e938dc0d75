/* A chained hash table, since the interposer can link nothing but libc. */
#include "interpose/table.h"

#include <stdlib.h>

static TableNode **buckets(Table *table)
{
    return table->buckets ? table->buckets : table->first_buckets;
}

static size_t count_buckets(const Table *table)
{
    return table->buckets ? table->n_buckets : TABLE_FIRST_BUCKETS;
}

/* Keys are aligned addresses, so their low bits say little. */
static size_t position(uint64_t key, size_t n_buckets)
{
    key ^= key >> 21;
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & (n_buckets - 1);
}

static void push(TableNode **list, TableNode *node)
{
    node->next = *list;
    *list = node;
}

static TableNode *pop(TableNode **list)
{
    TableNode *node = *list;

    if (node)
        *list = node->next;
    return node;
}

static void grow(Table *table)
{
    size_t n_buckets = count_buckets(table) * 4;
    TableNode **larger = calloc(n_buckets, sizeof *larger);

    if (!larger)
        return;
    for (size_t i = 0; i < count_buckets(table); i++)
        for (TableNode *node; (node = pop(&buckets(table)[i]));)
            push(&larger[position(node->key, n_buckets)], node);
    free(table->buckets);
    table->buckets = larger;
    table->n_buckets = n_buckets;
}

void table_put(Table *table, TableNode *node)
{
    if (++table->n_nodes > count_buckets(table))
        grow(table);
    push(&buckets(table)[position(node->key, count_buckets(table))], node);
}

static TableNode **find_link(Table *table, uint64_t key)
{
    TableNode **link = &buckets(table)[position(key, count_buckets(table))];

    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

void *table_find(Table *table, uint64_t key)
{
    return *find_link(table, key);
}

void *table_find_if(Table *table, TableFilter *matches, const void *data)
{
    for (size_t i = 0; i < count_buckets(table); i++)
        for (TableNode *node = buckets(table)[i]; node; node = node->next)
            if (matches(node, data))
                return node;
    return NULL;
}

void *table_take(Table *table, uint64_t key)
{
    TableNode *node = pop(find_link(table, key));

    table->n_nodes -= node != NULL;
    return node;
}

TableNode *table_take_if(Table *table, TableFilter *matches, const void *data)
{
    TableNode *taken = NULL;

    for (size_t i = 0; i < count_buckets(table); i++) {
        for (TableNode **link = &buckets(table)[i]; *link;) {
            if (matches(*link, data)) {
                push(&taken, pop(link));
                table->n_nodes--;
            } else {
                link = &(*link)->next;
            }
        }
    }
    return taken;
}
