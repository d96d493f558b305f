/* One event can mark many nodes, as the rename of a directory does. They share a copy, which counts them. */
#include "judge/model/held_events.h"

/* The count is directly in front of the copy. */
static uint64_t *holders_of(const struct event *copy)
{
    return (uint64_t *)copy - 1;
}

void files_hold(struct files *files, const struct event **slot, const struct event *event)
{
    if (event == files->observed && !files->observed_copy) {
        files->observed_copy = event_clone_behind(sizeof(uint64_t), event);
        *holders_of(files->observed_copy) = 1;
    }
    if (event == files->observed)
        event = files->observed_copy;

    (*holders_of(event))++;
    files_release(slot);
    *slot = event;
}

void files_release(const struct event **slot)
{
    const struct event *event = TAKE(*slot);

    if (event && --*holders_of(event) == 0)
        free(holders_of(event));
}
