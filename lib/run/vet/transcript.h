/* Takes an agent's final message from the transcript that the recording shows it writing. */
#pragma once

#include "judge/model/model.h"

/* On success, `source` says whose transcript it was. On failure, the error names the cause. */
int transcript_final_message(const struct model *model, struct buf *message, struct buf *source);
