/* Linux AIO and io_uring. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Reports each write of Linux AIO whose result was never fetched as unconfirmed. */
void report_pending_aio(struct tracker *tracker);
