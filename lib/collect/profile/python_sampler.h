/* Finds the Python frames that a thread had when a sample was taken, a moment ago. */
#pragma once

#include "collect/symbols/python.h"

struct python_sampler;

/* For one process. Its memory is read with `rights`. */
struct python_sampler *python_sampler_new(const struct python_runtime *runtime, enum rights rights);
/*
 * `eval` is the sample's innermost eval frame, or NULL if the unwinder did not get that far. The frames in
 * `stack` last until the next call.
 */
void python_sampler_read(struct python_sampler *sampler, pid_t tid, const struct frame_contents *eval,
                         struct python_stack *stack);
const struct python_runtime *python_sampler_runtime(const struct python_sampler *sampler);
void python_sampler_forget_thread(struct python_sampler *sampler, pid_t tid);
void python_sampler_free(struct python_sampler *sampler);
