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
    void *shared =
        mmap(NULL, CORE_LIMIT * sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail_errno("cannot prepare for cores");
    cores->pids = shared;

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
    if (!cores->pids)
        return;

    for (size_t i = 0; i < CORE_LIMIT; i++)
        fd_cleanup(&cores->fds[i]);
    munmap(cores->pids, CORE_LIMIT * sizeof(pid_t));
}

/* The header is written last. */
bool cores_is_complete(const struct cores *cores, size_t slot)
{
    char magic[SELFMAG];

    return cores->pids[slot] && fd_read_at(cores->fds[slot], magic, SELFMAG, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A process has one file, in which a later core replaces an earlier one. Returns -1 if none is left. */
static int claim_file(const struct cores *cores, pid_t pid)
{
    for (size_t slot = 0; slot < CORE_LIMIT; slot++) {
        if (!cores->pids[slot] || cores->pids[slot] == pid) {
            cores->pids[slot] = pid;
            return cores->fds[slot];
        }
    }
    return -1;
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
    int fd = memory >= 0 && ptrace(PTRACE_GETSIGINFO, tid, 0, &details) == 0 ? claim_file(cores, pid) : -1;
    if (fd < 0)
        return;

    vec_push(&threads, (struct held_thread){.tid = tid});
    process_threads(pid, &tids);
    vec_each(other, &tids)
        if (*other != tid)
            vec_push(&threads, (struct held_thread){.tid = *other});

    threads_stop(threads.at, threads.count);
    core_dump(pid, &threads, &details, fd);
}

void cores_reserve(const struct cores *cores, pid_t pid, core_files *reserved)
{
    int fd = claim_file(cores, pid);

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
