/* Graphs. A node can depend only on earlier nodes, so their order is an order to run them in. */
#pragma once

#include "cuda/engine.h"

typedef struct {
    CUgraphNode *items;
    size_t n;
} NodeList;

typedef struct {
    CUgraph handle;
    NodeList nodes;
    size_t capacity;
    bool in_use; /* by a capture or as a child, so the program may not destroy it */
} Graph;

typedef struct {
    Graph *graph;
    CUgraphNodeType type;
    NodeList after;
    Work *work;   /* may be NULL */
    Graph *child; /* may be NULL */
    bool reached; /* scratch for graph_all_lead_to() */
} Node;

/* A graph's work in the order of execution. */
typedef struct {
    Work **items;
    size_t n;
} WorkList;

/* Adds to @list those of @more that it lacks. */
CUresult node_list_merge(NodeList *list, const NodeList *more);
void node_list_clear(NodeList *list);

CUresult graph_new(Graph **out);
CUresult graph_find(CUgraph handle, Graph **graph);
CUresult graph_check_nodes(const Graph *graph, const NodeList *nodes);
Node *graph_node(const Graph *graph, size_t index);

/* Appends a node, which takes its own reference to @work. */
CUresult graph_add(Graph *graph, const NodeList *after, CUgraphNodeType type, Work *work,
                   CUgraphNode *handle);

/* As graph_add(), from an entry point's arguments. It takes over the reference to @work. */
CUresult graph_add_for_caller(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after,
                              size_t n_after, CUgraphNodeType type, Work *work);

/* Tells whether every node from index @first on is in @ends or comes before one that is. */
bool graph_all_lead_to(const Graph *graph, size_t first, const NodeList *ends);

/* Make the work of a node that allocates or frees. */
CUresult graph_memory_allocate(Device *device, size_t bytes, CUdeviceptr *address, Work **work);
CUresult graph_memory_free(CUdeviceptr address, Work **work);

/* Frees, from outside any graph, what a launched graph allocated. */
CUresult graph_memory_release(CUdeviceptr address);

/* Takes the physical memory that running @works needs. */
CUresult graph_memory_reserve(const WorkList *works, bool auto_free);

/* Applies the allocations and frees in @works, which will have run by the end of @last. */
void graph_memory_commit(const WorkList *works, Op *last);
