/* The keeper and init: the two processes that set the sandbox up. */
#pragma once

#include "run/replay/sandbox.h"

/* Call it in a newly forked process. */
_Noreturn void keeper_run(struct sandbox *sandbox);
