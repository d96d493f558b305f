#include "collect/coredump/cores.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "collect/coredump/dump.h"
#include "evidence/stream/event.h"

int cores_init(struct cores *cores)
{
    void *shared = mmap(NULL, CORE_LIMIT * sizeof(*cores->slots), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno("cannot prepare for cores");
    cores->slots = shared;

    int result = 0;
    for (size_t i = 0; i < CORE_LIMIT; i++) {
        cores->fds[i] = file_large_scratch();
        if (cores->fds[i] < 0)
            result = -1;
    }
    return result;
}

void cores_cleanup(struct cores *cores)
{
    if (!cores->slots)
        return;

    for (size_t i = 0; i < CORE_LIMIT; i++)
        fd_cleanup(&cores->fds[i]);
    munmap(cores->slots, CORE_LIMIT * sizeof(*cores->slots));
}

/* The header is written last. */
bool cores_is_complete(const struct cores *cores, size_t slot)
{
    char magic[SELFMAG];

    return cores->slots[slot].pid && fd_read_at(cores->fds[slot], magic, SELFMAG, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A process has one file, in which a later core replaces an earlier one. If none is free, a crash takes that
 * of the last process which only hung. Returns -1 if there is none. */
static int claim_file(const struct cores *cores, struct core_slot wanted)
{
    int chosen = -1;

    for (int i = 0; i < CORE_LIMIT; i++) {
        bool is_available = !cores->slots[i].pid || cores->slots[i].pid == wanted.pid;

        if (is_available || (wanted.of_crash && !cores->slots[i].of_crash))
            chosen = i;
        if (is_available)
            break;
    }
    if (chosen < 0)
        return -1;

    cores->slots[chosen] = wanted;
    return cores->fds[chosen];
}

void cores_take_at_signal(const struct cores *cores, pid_t tid, int signal, enum rights rights)
{
    AUTO(held_threads) held_threads threads = {0};
    AUTO(pids) pids tids = {0};
    siginfo_t details;
    if (!signal_is_crash((uint64_t)signal) || !thread_has_default_action(tid, signal))
        return;

    pid_t pid = process_of_thread(tid);
    AUTO_CLOSE int memory = process_open_memory(pid, rights);
    if (memory < 0 || ptrace(PTRACE_GETSIGINFO, tid, 0, &details) < 0)
        return;

    int fd = claim_file(cores, (struct core_slot){.pid = pid, .of_crash = true});
    if (fd < 0)
        return;

    vec_push(&threads, (struct held_thread){.tid = tid});
    process_threads(pid, &tids);
    vec_each(other, &tids)
        if (*other != tid)
            vec_push(&threads, (struct held_thread){.tid = *other});

    threads_stop(threads.at, threads.count, INT64_MAX);
    core_dump(pid, &threads, &details, fd, INT64_MAX);
}

void cores_reserve(const struct cores *cores, pid_t pid, core_files *reserved)
{
    int fd = claim_file(cores, (struct core_slot){.pid = pid});

    if (fd >= 0)
        vec_push(reserved, (struct core_file){.pid = pid, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)});
}

void core_files_cleanup(core_files *files)
{
    vec_each(file, files)
        fd_cleanup(&file->fd);
    free(files->at);
    *files = (core_files){0};
}
