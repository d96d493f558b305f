/* The files of settings: an agent's policy, and the thresholds of signals. */
#include "tests/fuzz/fuzz.h"

#include "agent/remedy/guard.h"
#include "signal/engine/settings.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    const char *path = as_file((struct bytes){data, size});
    AUTO(policy) struct policy policy;
    AUTO(pids) pids ourselves = {0};
    AUTO(settings) settings all = {0};
    settings_load(path, &all);
    if (policy_load(path, NULL, &policy) < 0)
        return 0;
    /* No policy lifts the protection of the agent or of init. */
    vec_push(&ourselves, getpid());
    vec_push(&ourselves, 1);
    CHECK(guard_processes(&policy, &ourselves) < 0 && policy.confidence >= 0 && policy.confidence <= 100);
    return 0;
}
