#include "agent/ask/live_host.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"
#include "evidence/bundle/input.h"
#include "signal/engine/engine.h"

static int follow(struct agent *agent, const char *path, bool signalled, int64_t duration, bool patient)
{
    AUTO(settings) settings usual = {0};
    settings_load(NULL, &usual);
    AUTO(engine) struct engine *engine = engine_new(&usual, agent_sink(agent));
    AUTO(input) struct input *input = input_open(&(strings){.at = (char **)&path, .count = 1});
    struct sink *sink = signalled ? agent_sink(agent) : engine_sink(engine);
    int result = input ? 1 : -1;
    int64_t watched = 0;
    for (const struct event *event; result > 0 && (watched < duration || (patient && agent_is_busy(agent))) &&
                                    (result = input_next(input, &event)) > 0;) {
        watched += event->type == EVENT_PULSE && duration < INT64_MAX ? event->pulse.interval : 0;
        result = sink->take(sink, event) < 0 ? -1 : 1;
    }
    return agent_conclude(agent) < 0 || result < 0 ? -1 : 0;
}

int look_at_recording(struct agent *agent, const char *path, bool signalled)
{
    return follow(agent, path, signalled, INT64_MAX, false);
}

/* The watcher needs nothing of our environment, which may hold a key. */
int look_at_host(struct agent *agent, int64_t duration, bool patient)
{
    AUTO_FREE char *program = file_sibling_program("ks-watch");
    posix_spawn_file_actions_t setup;
    int ends[2];
    pid_t watcher;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot start ks-watch");
    AUTO_CLOSE int stream = ends[0];
    posix_spawn_file_actions_init(&setup);
    posix_spawn_file_actions_adddup2(&setup, ends[1], STDOUT_FILENO);
    enum rights previous = rights_switch(RIGHTS_ROOT); /* the watcher loads BPF programs */
    errno = posix_spawn(&watcher, program, &setup, NULL, (char *[]){program, NULL}, (char *[]){NULL});
    rights_switch(previous);
    posix_spawn_file_actions_destroy(&setup);
    fd_cleanup(&ends[1]);
    if (errno)
        return fail_errno("cannot start %s", program);
    AUTO_FREE char *path = xprintf("/proc/self/fd/%d", stream);
    int result = follow(agent, path, false, duration, patient);
    kill(watcher, SIGTERM);
    waitpid(watcher, NULL, 0);
    return result == 0 && !agent_tool_context(agent).scene->hosts.entries.count
               ? fail("ks-watch gave no telemetry")
               : result;
}
