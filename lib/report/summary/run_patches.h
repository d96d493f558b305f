/* What a run changed in its files, as text diffs from its pack. Only the callers of this link libgit2. */
#pragma once

#include "evidence/pack/patches.h"
#include "report/summary/report_data.h"

/* Whether report_data_add_patches() would read any contents. */
bool pack_has_changes(const struct pack *pack);
/* Fills `report->patches`, the most telling first. */
int report_data_add_patches(struct report_data *report, const struct pack *pack, struct patch_limits limits);
