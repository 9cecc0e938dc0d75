/* Stream capture, and its rules. A call that breaks a rule also invalidates the capture. */
#pragma once

#include "cuda/stream.h"

/* For a call that is unsafe during captures, unless the thread's mode is relaxed. */
CUresult capture_check_unsafe(void);

/* For a call that involves all of a context's streams. */
CUresult capture_check_context(const Context *context);

/* For any use of @stream: not once its capture is invalid, nor the legacy one beside a capture. */
CUresult capture_check_stream(const Stream *stream);

/* For a call on @stream that cannot be captured. */
CUresult capture_refuse(const Stream *stream);

/* Returns @error. @capture may be NULL. */
CUresult capture_invalidate(Capture *capture, CUresult error);

uint64_t capture_id(const Capture *capture);

/* Returns NULL if that capture has ended. */
Capture *capture_find(uint64_t id);

/* Appends a node to the capturing @stream. */
CUresult capture_add(Stream *stream, Work *work, CUgraphNodeType type);

/* Makes @stream part of a capture, depending on @frontier. */
CUresult capture_join(Stream *stream, uint64_t id, const NodeList *frontier);

/* For a stream that is being destroyed. */
void capture_forget_stream(Stream *stream);
