/* Proposes claims from a good run. */
#pragma once

#include "judge/model/model.h"

/* Appends a claims file. Each claim in it has been judged against the model, and holds. */
void claims_suggest(const struct model *model, struct buf *out);
