/* Helpers around libbpf. Most of this tells apart the reasons why a program may fail to load. */
#include "collect/probe/probe.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define OLDEST_KERNEL "5.15"
#define KERNEL_ENOTSUPP 524 /* the kernel's internal code, which bpf() lets out */

/* See probe_is_unavailable(). */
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

bool probe_has_direct_reads(const struct kernel_types *types)
{
    int cast = kernel_types_find_function(types, "bpf_rdonly_cast");
    if (cast < 0)
        return false;

    /* This is: return *(__u32 *)bpf_rdonly_cast(0, 0). */
    const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_1},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2},
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = cast},
        {.code = BPF_LDX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    AUTO_CLOSE int fd =
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program, LENGTH(program), NULL);
    return fd >= 0;
}

uint32_t probe_ring_size(int64_t wanted)
{
    uint32_t size = (uint32_t)getpagesize();

    while (size < wanted && size < GIB)
        size *= 2;
    return size;
}

/* Returns 0 or a negative errno. */
static int read_to_end(int fd)
{
    for (;;) {
        char ignored[8];
        ssize_t count = read(fd, ignored, sizeof(ignored));
        if (count == 0)
            return 0;

        /* An iterator pauses with EAGAIN after every million objects. */
        if (count < 0 && errno != EAGAIN)
            return -errno;
    }
}

int probe_iterate(struct bpf_program *program)
{
    struct bpf_link *link = bpf_program__attach_iter(program, NULL);
    if (!link)
        return probe_fail(-errno);

    AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));
    int error = fd < 0 ? -errno : read_to_end(fd);
    bpf_link__destroy(link);
    return error ? probe_fail(error) : 0;
}

uint64_t probe_misses(struct bpf_object *object, const struct bpf_program *ignored)
{
    uint64_t misses = 0;

    for (struct bpf_program *program = bpf_object__next_program(object, NULL); program;
         program = bpf_object__next_program(object, program)) {
        struct bpf_prog_info info = {0};
        uint32_t size = sizeof(info);
        int fd = bpf_program__fd(program);

        if (program != ignored && fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
            misses += info.recursion_misses;
    }
    return misses;
}
