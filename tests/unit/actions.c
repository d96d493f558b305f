/* The actions that no fault of the chaos suite leads to, held to the kernel's own files. It changes the whole
 * host. */
#include "tests/unit/check.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/remedy/journal.h"
#include "agent/remedy/plan.h"
#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define GROUP "/sys/fs/cgroup/actions"

static struct database *journal;
static struct plan_input input = {.subject = "vda", .disk_rate = 100.0 * MIB};

static int64_t take(const char *name)
{
    const struct action_spec *action = action_find(name);
    AUTO(plan) struct plan plan = {0};
    int64_t id =
        journal_begin(journal, action, &(struct action_reason){.incident = "", .signal = "", .culprit = ""});
    if (plan_action(action, &input, &plan) < 0 || journal_apply(journal, id, &plan.adjustments) < 0) {
        fprintf(stderr, "%s: %s\n", name, error_message());
        exit(1);
    }
    return id;
}

static void check_round_trip(const char *name, const char *path, const char *expected)
{
    AUTO(buf) struct buf summary = {0};
    AUTO_FREE char *before = setting_read(path);
    int64_t id = take(name);
    AUTO_FREE char *during = setting_read(path);
    CHECK(!streq(before, during) && strstr(during, expected) &&
          journal_undo(journal, id, AGENT_OUTCOME_NONE, &summary) == 0);
    AUTO_FREE char *after = setting_read(path);
    CHECK(streq(before, after));
}

static uint64_t figure(const char *path, const char *label)
{
    AUTO(buf) struct buf text = {0};
    CHECK(file_read(path, MIB, &text) == 0);
    return process_figure(buf_text(&text), label);
}

static pid_t start_culprit(void)
{
    CHECK(file_put("/sys/fs/cgroup/cgroup.subtree_control", "+memory +io") == 0 && mkdir(GROUP, 0755) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        CHECK(file_put(GROUP "/cgroup.procs", "0") == 0);
        volatile char *memory = xcalloc(40, MIB);
        for (int64_t at = 0; at < 40 * MIB; at += 4096)
            memory[at] = 1;
        raise(SIGSTOP);
        for (;;)
            pause();
    }
    CHECK(waitpid(pid, NULL, WUNTRACED) == pid);
    return pid;
}

int main(void)
{
    int status;
    CHECK(getenv("GUEST") && (journal = database_open("journal.db", DATABASE_DURABLE)));
    pid_t pid = start_culprit();
    input.culprit = (uint32_t)pid;
    vec_push(&input.targets, pid);
    take("resume");
    CHECK(waitpid(pid, &status, WCONTINUED) == pid && WIFCONTINUED(status));
    check_round_trip("io_limit", GROUP "/io.max", " rbps=10485760 wbps=10485760 ");
    check_round_trip("memory_limit", GROUP "/memory.high", "31457280");
    check_round_trip("swappiness", "/proc/sys/vm/swappiness", "10");
    check_round_trip("writeback", "/proc/sys/vm/dirty_background_ratio", "3");

    AUTO_CLOSE int dirty = file_create("dirty");
    AUTO_FREE char *zeros = xcalloc(20, MIB);
    CHECK(fd_write(dirty, zeros, 20 * MIB) == 0 && figure("/proc/meminfo", "\nDirty:") > 10000);
    take("sync");
    CHECK(figure("/proc/meminfo", "\nDirty:") < 10000);
    uint64_t drops = figure("/proc/vmstat", "\ndrop_pagecache");
    take("drop_caches");
    CHECK(figure("/proc/vmstat", "\ndrop_pagecache") == drops + 1);
    take("terminate");
    CHECK(waitpid(pid, &status, 0) == pid && WTERMSIG(status) == SIGTERM && rmdir(GROUP) == 0);
    return 0;
}
