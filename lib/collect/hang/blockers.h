/* Finds the objects of a blocked call. There is a file for each family of them. */
#pragma once

#include "collect/hang/awaited.h"

/* Appends what the call waits for, by whichever of the functions below fits it. */
void blockers_find(awaited_list *list, struct host_view *view, const struct blocked_call *call);

/* For the descriptors that a call reads, writes or polls. */
void blockers_of_descriptors(awaited_list *list, struct host_view *view, const struct blocked_call *call);
void blockers_of_connect(awaited_list *list, struct host_view *view, const struct blocked_call *call);
void blockers_of_path(awaited_list *list, const struct blocked_call *call);

/* For flock(2) and fcntl(2). */
void blockers_of_file_lock(awaited_list *list, struct host_view *view, const struct blocked_call *call);
/* Appends, as guesses, the open files of a process that others have locked. Many programs poll for locks. */
void blockers_of_polled_locks(awaited_list *list, struct host_view *view, const struct blocked_call *call);

void blockers_of_futex(awaited_list *list, const struct blocked_call *call);
