/* Does the job of ks-watch | ks-signal | ks-agent, with only ks-watch in a process of its own. */
#include "agent/ask/feed.h"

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

#define WHOLE_STREAM INT64_MAX

/* `duration` is measured by the stream's own intervals. */
static int copy_events(struct input *input, struct sink *sink, const struct agent *agent, int64_t duration,
                       unsigned flags)
{
    int64_t elapsed = 0;
    while (elapsed < duration || (flags & FEED_FINISH_INCIDENTS && agent_has_open_incidents(agent))) {
        const struct event *event;
        int result = input_next(input, &event);
        if (result <= 0)
            return result;

        if (event->type == EVENT_PULSE && duration != WHOLE_STREAM)
            elapsed += event->pulse.interval;
        if (sink->take(sink, event) < 0)
            return -1;
    }
    return 0;
}

static int feed(struct agent *agent, const char *path, int64_t duration, unsigned flags)
{
    AUTO(settings) settings defaults = {0};
    settings_load(NULL, &defaults);
    AUTO(engine) struct engine *engine = engine_new(&defaults, agent_sink(agent));
    struct sink *sink = flags & FEED_HAS_SIGNALS ? agent_sink(agent) : engine_sink(engine);

    AUTO(input) struct input *input = input_open(&(strings){.at = (char **)&path, .count = 1});
    int result = input ? copy_events(input, sink, agent, duration, flags) : -1;
    if (agent_end_stream(agent) < 0)
        return -1;
    return result;
}

int feed_from_recording(struct agent *agent, const char *path, unsigned flags)
{
    return feed(agent, path, WHOLE_STREAM, flags);
}

/* ks-watch gets root's rights to load its BPF programs, and an empty environment, since ours may hold an API
 * key. */
static pid_t spawn_watcher(int output)
{
    AUTO_FREE char *program = file_sibling_program("ks-watch");
    posix_spawn_file_actions_t file_actions;
    posix_spawn_file_actions_init(&file_actions);
    posix_spawn_file_actions_adddup2(&file_actions, output, STDOUT_FILENO);

    pid_t watcher;
    enum rights previous = rights_switch(RIGHTS_ROOT);
    int error =
        posix_spawn(&watcher, program, &file_actions, NULL, (char *[]){program, NULL}, (char *[]){NULL});
    rights_switch(previous);
    posix_spawn_file_actions_destroy(&file_actions);

    errno = error;
    return error ? fail_errno("cannot start %s", program) : watcher;
}

int feed_from_live_host(struct agent *agent, int64_t duration, unsigned flags)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot start ks-watch");

    AUTO_CLOSE int stream = ends[0];
    pid_t watcher = spawn_watcher(ends[1]);
    fd_cleanup(&ends[1]);
    if (watcher < 0)
        return -1;

    AUTO_FREE char *path = xprintf("/proc/self/fd/%d", stream);
    int result = feed(agent, path, duration, flags);
    kill(watcher, SIGTERM);
    waitpid(watcher, NULL, 0);

    if (result == 0 && !agent_tool_context(agent).host_state->hosts.entries.count)
        return fail("ks-watch gave no telemetry");
    return result;
}
