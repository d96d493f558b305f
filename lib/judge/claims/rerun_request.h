/* What it takes to run the earlier tests against the new code. A judge cannot do that, and only asks for it.
 */
#pragma once

#include "judge/model/model.h"

struct rerun_request {
    VEC(const struct event *)
    steps;            /* the exec events of the commands to repeat, in order; none if not needed */
    strings restored; /* the absolute paths of the edits to undo, where they bear on tests */
};

static inline void rerun_request_cleanup(struct rerun_request *request)
{
    free(request->steps.at);
    strings_cleanup(&request->restored);
}
