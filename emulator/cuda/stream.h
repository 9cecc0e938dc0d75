/* Streams: where work goes, into a queue or into the graph being captured. */
#pragma once

#include "cuda/engine.h"
#include "cuda/graph.h"

typedef struct Capture Capture;

struct Stream {
    Stream *next; /* in its context */
    Context *context;
    uint64_t thread;        /* whose default stream it is, or 0 */
    Queue *queue;           /* outlives the stream while it has work */
    uint64_t joined_serial; /* the legacy stream's rules have been applied up to here */
    Capture *capture;
    NodeList frontier; /* what the next captured node depends on */
};

/* Resolves @handle, which may be one of the current context's default streams. */
CUresult stream_find(CUstream handle, Stream **stream);

/* As stream_find(), for a stream that can take work now. May block until there is room. */
CUresult stream_for_work(CUstream handle, Stream **stream);

/* Makes what is appended next wait as the legacy stream's rules demand. */
CUresult stream_join_implicitly(Stream *stream);

/* Queues @work, or captures it as a node of @type. Takes over the reference; NULL is no memory. */
CUresult stream_submit(Stream *stream, Work *work, CUgraphNodeType type);

/* Blocks until the stream's work so far is done. */
CUresult stream_wait(Stream *stream);
