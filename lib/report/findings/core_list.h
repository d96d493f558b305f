/* The core dumps that a bundle holds. They are attachments, so no event tells of them. */
#pragma once

#include "evidence/bundle/input.h"
#include "judge/model/model.h"

#define LISTED_CORES 64

/* Empty when zeroed. */
struct core_list {
    uint32_t pids[LISTED_CORES];
    size_t count;
    struct input_hooks next; /* gets the members of a pack */
};

/* Fills the list while the input is read. Of the attachments, an earlier hook then gets only the pack. */
void core_list_watch(struct core_list *cores, struct input *input);
/* Appends a line on how to open them and a line for each, or nothing. The lines are not escaped. */
void core_list_describe(strings *lines, const struct core_list *cores, const struct model *model);
