/* Rules out that a short text holds anything of a large original, without building the folded index. */
#pragma once

#include "content/match/original.h"

/* `text` is folded. Returns false only if it has no piece or needle that the folded index is sure to find. */
bool folded_scan_may_match(const struct original *original, struct bytes text);
