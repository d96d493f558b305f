#include "collect/probe/probe.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define OLDEST_KERNEL "5.15"
#define KERNEL_ENOTSUPP 524 /* the kernel's internal code, which bpf() lets out */

static _Thread_local bool unavailable;

void probe_prepare(void)
{
    unavailable = false;
    if (!getenv("KS_DEBUG"))
        libbpf_set_print(NULL);
}

/* The verifier rejects a faulty program with the same codes as a kernel that lacks a feature, or a security
 * module that denies it. What tells them apart is whether trivial programs and maps are refused too. */
static bool refuses_trivial_programs(void)
{
    return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) != 1 ||
           libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_probe_read_kernel, NULL) != 1 ||
           libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) != 1;
}

static bool lacks_privilege(int code)
{
    return code == EPERM || (code == EACCES && refuses_trivial_programs());
}

static bool lacks_support(int code)
{
    struct utsname host;
    if (uname(&host) == 0 && strverscmp(host.release, OLDEST_KERNEL) < 0)
        return true;

    /* libbpf gives ESRCH for a tracepoint that the kernel was built without. */
    if (code == ENOSYS || code == ESRCH)
        return true;
    return (code == EINVAL || code == EOPNOTSUPP || code == KERNEL_ENOTSUPP) && refuses_trivial_programs();
}

int probe_fail(int error)
{
    int code = -error;

    unavailable = true;
    if (lacks_privilege(code) && geteuid() != 0)
        return fail("eBPF needs privileges; run this with sudo (the command itself still runs as you)");
    if (lacks_privilege(code))
        return fail("the kernel refuses eBPF; in a container, run it with --privileged or with CAP_BPF and "
                    "CAP_PERFMON");
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return fail("this kernel has no type information; it needs CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    if (lacks_support(code))
        return fail("this kernel lacks what the eBPF programs need: %s; they need Linux " OLDEST_KERNEL
                    " or later with tracing enabled, and KS_DEBUG=1 shows more",
                    strerror(code));

    unavailable = false;
    if (code == ENOMEM)
        return fail("cannot load the eBPF programs: %s; a smaller --buffer needs less", strerror(code));
    if (code == EACCES || code == EINVAL || code == E2BIG)
        return fail("the kernel's verifier rejected the eBPF programs: %s; KS_DEBUG=1 shows why",
                    strerror(code));
    return fail("cannot load the eBPF programs: %s; KS_DEBUG=1 shows more", strerror(code));
}

bool probe_is_unavailable(void)
{
    return unavailable;
}

uint32_t probe_ring_size(int64_t wanted)
{
    uint32_t size = (uint32_t)getpagesize();
    while (size < wanted && size < GIB)
        size *= 2;
    return size;
}

int probe_iterate(struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    if (!link)
        return probe_fail(-errno);
    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));
    ssize_t count = -1;
    /* The kernel pauses with EAGAIN after every million objects. */
    for (char nothing[8];
         fd >= 0 && ((count = read(fd, nothing, sizeof(nothing))) > 0 || (count && errno == EAGAIN));)
        ;
    int error = -errno;
    bpf_link__destroy(link);
    return count < 0 ? probe_fail(error) : 0;
}

uint64_t probe_misses(struct bpf_object *object, const struct bpf_program *ignored)
{
    uint64_t misses = 0;
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);
        if (program != ignored && bpf_program__fd(program) >= 0 &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
            misses += info.recursion_misses;
    }
    return misses;
}
