/* The frames of a thread in a snapshot, and which of them are the user's own code. */
#pragma once

#include "judge/model/model.h"

struct dumped_frame {
    const char *function, *source, *library;
};

/* It borrows from the thread's event. */
typedef VEC(struct dumped_frame) dumped_frames;

void dumped_frames_read(dumped_frames *frames, const struct dumped_thread *thread);
void dumped_frames_cleanup(dumped_frames *frames);

#define NO_OWN_CODE SIZE_MAX

/* How many frames of scripts there are inside the innermost frame of the user's own code, which is one with a
 * source line that is neither the system's nor a dependency's; or NO_OWN_CODE. */
size_t frames_depth_of_own_code(const struct model *model, const struct dumped_thread *thread);
/* Whether that code has led to the wait directly enough. A forked worker, for instance, still has the frames
 * of its parent's main program far up its stack. */
bool frames_have_own_code(const struct model *model, const struct dumped_thread *thread);
/* Appends the few frames that say where the thread is, such as "lock < run (job.c:12) < main (job.c:40)"; or
 * nothing if none of them does. */
void frames_summarize(struct buf *out, const struct model *model, const struct dumped_thread *thread);
void frames_describe_one(struct buf *out, const struct model *model, const struct dumped_frame *frame);
/* What the futex that the thread waits on is a part of, such as "a condition variable"; or NULL. */
const char *frames_name_futex(const struct dumped_thread *thread);
/* Whether that is a lock which someone holds, as opposed to something on which an idle thread may wait. */
bool frames_wait_for_lock(const struct dumped_thread *thread);
/* For a thread of a runtime whose own threads of control the stack does not show: how to see those. Otherwise
 * NULL. */
const char *frames_runtime_advice(const struct dumped_thread *thread);
