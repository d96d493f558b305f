/* The table of system calls already says where the paths of most calls are. This has the others. */
#include "collect/record/ptrace/pack_rules.h"

#include <time.h>

#define TIMER_VALUE offsetof(struct itimerspec, it_value)

static const struct {
    const char *name;
    struct pack_rule rule;
} rules[] = {
    {"chdir", {.action = PACK_ENTER, .argument = ARG1}},
    {"statfs", {.action = PACK_LOOK, .argument = ARG1}},
    {"getxattr", {.action = PACK_LOOK, .argument = ARG1}},
    {"lgetxattr", {.action = PACK_LOOK, .argument = ARG1}},
    {"listxattr", {.action = PACK_LOOK, .argument = ARG1}},
    {"llistxattr", {.action = PACK_LOOK, .argument = ARG1}},
    {"inotify_add_watch", {.action = PACK_LOOK, .argument = ARG2}},
    {"bind", {.action = PACK_BIND}},
    {"connect", {.action = PACK_CONNECT}},
    {"mmap", {.action = PACK_MMAP}},
    {"getdents64", {.action = PACK_LISTING}},

    {"time", {.action = PACK_TIME}},
    {"gettimeofday", {.action = PACK_GETTIMEOFDAY}},
    {"clock_gettime", {.action = PACK_CLOCK_GETTIME}},
    {"getrandom", {.action = PACK_GETRANDOM}},
    {"read", {.action = PACK_READ}},
    {"readv", {.action = PACK_READ}},
    {"pread64", {.action = PACK_READ}},
    {"uname", {.action = PACK_UNAME}},
    {"sched_getaffinity", {.action = PACK_AFFINITY}},
    {"getgroups", {.action = PACK_GROUPS}},
    {"io_uring_setup", {.action = PACK_REFUSE}},

    {"setuid", {.action = PACK_SET_ID}},
    {"setgid", {.action = PACK_SET_ID}},
    {"setreuid", {.action = PACK_SET_ID}},
    {"setregid", {.action = PACK_SET_ID}},
    {"setresuid", {.action = PACK_SET_ID}},
    {"setresgid", {.action = PACK_SET_ID}},
    {"setgroups", {.action = PACK_SET_GROUPS}},
    {"futex", {.action = PACK_FUTEX, .argument = ARG4}},
    {"futex_waitv", {.action = PACK_DEADLINE, .argument = ARG4}},
    {"clock_nanosleep", {.action = PACK_DEADLINE, .argument = ARG3, .flags = ARG2}},
    {"timer_settime", {.action = PACK_DEADLINE, .argument = ARG3, .flags = ARG2, .offset = TIMER_VALUE}},
    {"timerfd_settime", {.action = PACK_DEADLINE, .argument = ARG3, .flags = ARG2, .offset = TIMER_VALUE}},
    {"mq_timedsend", {.action = PACK_DEADLINE, .argument = ARG5}},
    {"mq_timedreceive", {.action = PACK_DEADLINE, .argument = ARG5}},
};

static const struct {
    const char *name;
    uint8_t argument;
} statuses[] = {{"stat", ARG2}, {"lstat", ARG2}, {"fstat", ARG2}, {"newfstatat", ARG3}, {"statx", ARG5}};

static struct pack_rule find_rule(unsigned index, bool replays)
{
    const char *name = syscall_name(index);
    const struct rule *rule = &syscall_at(index)->rule;

    /* A replay runs no 32-bit program, but what one has opened still belongs in the pack. */
    for (size_t i = 0; name && index < FIRST_COMPAT_RULE && i < LENGTH(rules); i++) {
        bool only_in_replay = rules[i].rule.action >= PACK_FIRST_OF_REPLAYS;

        if (streq(rules[i].name, name) && (replays || !only_in_replay))
            return rules[i].rule;
    }

    bool has_path = index < FIRST_URING_RULE && (rule->operands[0].path || rule->operands[1].path);
    return (struct pack_rule){.action = has_path ? PACK_PATHS : PACK_NOTHING};
}

struct pack_rule pack_rule_of(unsigned index, bool replays)
{
    struct pack_rule rule = find_rule(index, replays);
    const char *name = syscall_name(index);
    if (!replays || !name || index >= FIRST_COMPAT_RULE)
        return rule;

    for (size_t i = 0; i < LENGTH(statuses); i++)
        if (streq(statuses[i].name, name))
            rule.status = statuses[i].argument;
    rule.is_statx = streq(name, "statx");
    if (strstr(name, "chown"))
        rule.owner = streq(name, "fchownat") ? ARG3 : ARG2;
    return rule;
}

bool pack_rule_stops(const struct pack_rule *rule)
{
    return (rule->action != PACK_NOTHING && rule->action != PACK_READ) || rule->status;
}
