/* The files of a run's pack, by the names that they have in a comparison. */
#pragma once

#include "evidence/pack/pack.h"
#include "judge/diff/details.h"

/* Empty when zeroed. */
struct packed_files {
    const struct pack *pack;  /* borrowed; NULL if the run has none */
    struct map before, after; /* a struct pack_file, or NULL if several have that name */
};

void packed_files_of(const struct run_details *details, struct packed_files *files);
void packed_files_cleanup(struct packed_files *files);
