#include "probe/probe.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

void probe_prepare(void)
{
    if (!getenv("KS_DEBUG"))
        libbpf_set_print(NULL);
}

int probe_fail(int error)
{
    if (geteuid() != 0 && (error == -EPERM || error == -EACCES))
        return fail("eBPF needs privileges; run this with sudo (the command itself still runs as you)");
    if (error == -EPERM)
        return fail("the kernel refuses eBPF; in a container, run it with --privileged or with CAP_BPF and "
                    "CAP_PERFMON");
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return fail("this kernel has no type information; it needs CONFIG_DEBUG_INFO_BTF, and /sys mounted");
    return fail("cannot load the eBPF programs: %s; they need Linux 5.15 or later, and KS_DEBUG=1 shows more",
                strerror(-error));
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
    CLEANUP(fd) int fd = bpf_iter_create(bpf_link__fd(link));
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
