/* The process that runs the replayed command and records it, from inside the sandbox. */
#pragma once

#include "run/replay/sandbox.h"

/* Call it in a child of the sandbox's init, with the root built and the standard streams in place. */
_Noreturn void recorder_run(struct sandbox *sandbox, struct pid_steering steering);
