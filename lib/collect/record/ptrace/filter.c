/*
 * The filter is made from the table of system calls. It lists what may pass, and stops at everything else. So
 * a call that this release does not know, or one of another ABI such as i386, always reaches the tracer.
 */
#include "collect/record/ptrace/filter.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

/* libseccomp's SCMP_FLTATR_CTL_OPTIMIZE: a binary search, in place of a list of some 300 comparisons. */
#define OPTIMIZE_BINARY_TREE 2
/* The requests of terminals have no direction and no size, only this type and a number. */
#define IOCTL_TYPE_MASK 0xffffff00U
#define IOCTL_TERMINAL_TYPE ((unsigned)'T' << _IOC_TYPESHIFT)
#define IOCTL_DIRECTION_MASK ((unsigned)_IOC_DIRMASK << _IOC_DIRSHIFT)

static const struct {
    const char *name;
    enum call_role role;
} roles[] = {
    {"clone", CALL_ROLE_CLONE},
    {"clone3", CALL_ROLE_CLONE3},
    {"fork", CALL_ROLE_FORK},
    {"vfork", CALL_ROLE_VFORK},
    {"prctl", CALL_ROLE_PRCTL},
    {"chroot", CALL_ROLE_MOUNTS},
    {"mount", CALL_ROLE_MOUNTS},
    {"move_mount", CALL_ROLE_MOUNTS},
    {"pivot_root", CALL_ROLE_MOUNTS},
    {"setns", CALL_ROLE_MOUNTS},
    {"umount", CALL_ROLE_MOUNTS},
    {"umount2", CALL_ROLE_MOUNTS},
    {"unshare", CALL_ROLE_MOUNTS},
    {"sched_getaffinity", CALL_ROLE_AFFINITY},
    {"sched_setaffinity", CALL_ROLE_AFFINITY},
    {"pipe", CALL_ROLE_PIPE},
    {"pipe2", CALL_ROLE_PIPE},
};

static enum stop_rule stop_if(bool wanted)
{
    return wanted ? STOP_ALWAYS : STOP_NEVER;
}

static enum stop_rule stop_rule_of(const struct stop_choice *choice, const struct syscall *syscall)
{
    const struct rule *rule = &syscall->rule;

    switch (rule->action) {
    case ACTION_COUNT:
    case ACTION_EXIT:
    case ACTION_NO_RETURN:
        return STOP_NEVER;
    case ACTION_LOOKUP:
        if (!choice->lookups)
            return STOP_NEVER;
        return syscall->flags ? STOP_SOMETIMES : STOP_ALWAYS;
    case ACTION_IOCTL:
    case ACTION_MPROTECT:
        return STOP_SOMETIMES;
    case ACTION_FCNTL:
        return choice->descriptors ? STOP_SOMETIMES : STOP_NEVER;
    case ACTION_MMAP:
        return choice->memory ? STOP_ALWAYS : STOP_SOMETIMES;
    case ACTION_CLOSE:
        return stop_if(choice->descriptors);
    case ACTION_REPLACE:
        if (choice->descriptors || (choice->lookups && rule->text))
            return STOP_ALWAYS;
        return syscall->type == EVENT_DESCRIPTOR ? STOP_FOR_RACES : STOP_NEVER;
    default:
        break;
    }

    switch (syscall->type) {
    case EVENT_READ:
        return stop_if(choice->reads || syscall_has_messages(syscall)); /* those can bring descriptors */
    case EVENT_CLOSE:
    case EVENT_DESCRIPTOR:
        return stop_if(choice->descriptors);
    case EVENT_MUNMAP:
    case EVENT_BRK:
        return stop_if(choice->memory);
    default:
        return STOP_ALWAYS;
    }
}

void filter_plan_calls(const struct stop_choice *choice, struct call_plan plans[RULE_COUNT])
{
    for (unsigned index = 0; index < RULE_COUNT; index++) {
        const char *name = syscall_name(index);
        struct call_plan *plan = &plans[index];

        plan->syscall = syscall_at(index);
        plan->stop = stop_rule_of(choice, plan->syscall);
        plan->role = CALL_ROLE_NONE;
        for (size_t i = 0; name && i < LENGTH(roles); i++)
            if (streq(roles[i].name, name))
                plan->role = roles[i].role;
        if (plan->role)
            plan->stop = stop_if(plan->role != CALL_ROLE_PIPE || choice->descriptors);
        if (choice->packs)
            plan->pack = pack_rule_of(index, choice->replays);
    }
}

/* Lets the call pass if the bits `mask` of an argument, which is ARG1 or the like, are `value`. */
static int pass_if(scmp_filter_ctx filter, int number, unsigned argument, uint32_t mask, uint32_t value)
{
    struct scmp_arg_cmp comparison = {
        .arg = argument - ARG1, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};

    return seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, number, 1, &comparison);
}

/* The same for the flags of mmap, unless a pack needs the call. */
static int pass_mapping(scmp_filter_ctx filter, int number, const struct call_plan *plan, uint32_t mask,
                        uint32_t value)
{
    const struct scmp_arg_cmp comparisons[] = {
        {.arg = ARG4 - ARG1, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value},
        {.arg = ARG2 - ARG1, .op = SCMP_CMP_LT, .datum_a = PACK_LARGE_MAPPING},
    };

    return seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, number,
                                        plan->pack.action == PACK_MMAP ? 2 : 1, comparisons);
}

/* For a call with STOP_SOMETIMES. Returns 0 or a negative errno, as libseccomp does. */
static int pass_harmless_uses(scmp_filter_ctx filter, int number, const struct call_plan *plan)
{
    static const int queries_and_locks[] = {F_GETFD,  F_GETFL,     F_SETFL,     F_GETLK,     F_SETLK,
                                            F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW};
    int error = 0;

    switch (plan->syscall->rule.action) {
    case ACTION_IOCTL:
        error = pass_if(filter, number, ARG2, IOCTL_TYPE_MASK, IOCTL_TERMINAL_TYPE);
        return error ?: pass_if(filter, number, ARG2, IOCTL_DIRECTION_MASK, _IOC(_IOC_READ, 0, 0, 0));
    case ACTION_LOOKUP: /* this is how the C library makes an fstat */
        return pass_if(filter, number, plan->syscall->flags, AT_EMPTY_PATH, AT_EMPTY_PATH);
    case ACTION_MPROTECT:
        return pass_if(filter, number, ARG3, PROT_WRITE, 0);
    case ACTION_MMAP:
        error = pass_mapping(filter, number, plan, MAP_SHARED, 0);
        return error ?: pass_mapping(filter, number, plan, MAP_ANONYMOUS, MAP_ANONYMOUS);
    default: /* ACTION_FCNTL */
        for (size_t i = 0; i < LENGTH(queries_and_locks) && !error; i++)
            error = pass_if(filter, number, ARG2, UINT32_MAX, queries_and_locks[i]);
        return error;
    }
}

static int pass_other_clocks(scmp_filter_ctx filter, int number)
{
    static const int clocks[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE,   CLOCK_MONOTONIC_RAW,
                                 CLOCK_BOOTTIME,  CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
    int error = 0;

    for (size_t i = 0; i < LENGTH(clocks) && !error; i++)
        error = pass_if(filter, number, ARG1, UINT32_MAX, clocks[i]);
    return error;
}

/* The C library asks for the wall clock even when it waits without a deadline. */
static int pass_futex_without_deadline(scmp_filter_ctx filter, int number)
{
    static const int relative[] = {FUTEX_WAIT,    FUTEX_WAKE,        FUTEX_REQUEUE,    FUTEX_CMP_REQUEUE,
                                   FUTEX_WAKE_OP, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET};
    struct scmp_arg_cmp no_timeout = {.arg = ARG4 - ARG1, .op = SCMP_CMP_EQ, .datum_a = 0};
    int error = seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, number, 1, &no_timeout);

    for (size_t i = 0; i < LENGTH(relative) && !error; i++)
        error = pass_if(filter, number, ARG2, ~(uint32_t)FUTEX_PRIVATE_FLAG, relative[i]);
    return error;
}

/* For a call that makes no event, and that a pack may need. */
static int pass_what_pack_ignores(scmp_filter_ctx filter, int number, const struct call_plan *plan)
{
    if (plan->pack.action == PACK_CLOCK_GETTIME)
        return pass_other_clocks(filter, number);
    if (plan->pack.action == PACK_FUTEX)
        return pass_futex_without_deadline(filter, number);
    if (plan->pack.flags)
        return pass_if(filter, number, plan->pack.flags, TIMER_ABSTIME, 0);
    if (plan->syscall->rule.action == ACTION_LOOKUP && plan->syscall->flags && !plan->pack.status)
        return pass_harmless_uses(filter, number, plan);
    return 0;
}

static int add_rules(scmp_filter_ctx filter, const struct call_plan plans[RULE_COUNT])
{
    int error = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRACE(0));
    if (!error)
        error = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, OPTIMIZE_BINARY_TREE);

    for (int number = 0; number < SYSCALL_LIMIT && !error; number++) {
        if (plans[number].stop == STOP_NEVER && pack_rule_stops(&plans[number].pack))
            error = pass_what_pack_ignores(filter, number, &plans[number]);
        else if (plans[number].stop == STOP_NEVER)
            error = seccomp_rule_add_exact(filter, SCMP_ACT_ALLOW, number, 0);
        else if (plans[number].stop == STOP_SOMETIMES)
            error = pass_harmless_uses(filter, number, &plans[number]);
    }
    return error;
}

int filter_compile(const struct call_plan plans[RULE_COUNT], struct buf *program)
{
    AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = file < 0 ? NULL : seccomp_init(SCMP_ACT_TRACE(0));
    if (!filter)
        return fail("the kernel has no seccomp filters that a tracer can use");

    int error = add_rules(filter, plans) ?: seccomp_export_bpf(filter, file);
    seccomp_release(filter);
    if (error)
        return fail("cannot make the seccomp filter: %s", strerror(-error));

    size_t size = (size_t)lseek(file, 0, SEEK_CUR);
    if (fd_read_at(file, buf_reserve(program, size), size, 0) != (ssize_t)size)
        return fail_errno("cannot make the seccomp filter");
    program->size += size;
    return 0;
}

void filter_list_omissions(const struct stop_choice *choice, struct buf *list)
{
    if (!choice->reads)
        buf_item(list, omitted_calls_name(OMITTED_CALLS_READS));
    if (!choice->descriptors)
        buf_item(list, omitted_calls_name(OMITTED_CALLS_DESCRIPTORS));
    if (!choice->memory)
        buf_item(list, omitted_calls_name(OMITTED_CALLS_MEMORY));
    if (!choice->lookups)
        buf_item(list, omitted_calls_name(OMITTED_CALLS_LOOKUPS));
}
