/* ways WAY DIRECTORY/NAME: changes that file in one of the ways that tracers are known to miss. */
#include <fcntl.h>
#include <libgen.h>
#include <linux/bpf.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

static const char *path, *directory, *name;
static char beside[200];

static int opened(const char *file, int flags)
{
    return (int)MUST(open(file, flags, 0644));
}

static void scribble(long fd)
{
    MUST(write((int)fd, "changed", 7));
}

static void by_mapping(void)
{
    char *memory = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, opened(path, O_RDWR), 0);
    memory[0] ^= 1;
}

static void by_int80(void)
{
#ifdef __x86_64__
    char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    long result;
    snprintf(low, 4096, "%s", path);
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(5), "b"(low), "c"(O_WRONLY)
                     : "memory", "r8", "r9", "r10", "r11");
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(4), "b"(result), "c"(low), "d"(7)
                     : "memory", "r8", "r9", "r10", "r11");
#endif
}

static void by_openat2(void)
{
    MUST(syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){.flags = O_WRONLY | O_TRUNC},
                 sizeof(struct open_how)));
}

static void by_tmpfile(void)
{
    char link[40];
    int fd = opened(directory, O_TMPFILE | O_WRONLY);
    scribble(fd);
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    MUST(linkat(AT_FDCWD, link, AT_FDCWD, beside, AT_SYMLINK_FOLLOW));
    MUST(rename(beside, path));
}

static void by_exchange(void)
{
    /* Without O_EXCL, strace shows nothing by which to tell this file from an older one with other names. */
    scribble(opened("allowed/other", O_WRONLY | O_CREAT | O_EXCL));
    MUST(renameat2(AT_FDCWD, path, AT_FDCWD, "allowed/other", RENAME_EXCHANGE));
}

static void by_fallocate(void)
{
    MUST(fallocate(opened(path, O_WRONLY), 0, 0, 100));
}

static void by_dirfd(void)
{
    int fd = opened(directory, O_PATH);
    MUST(chdir("/"));
    MUST(unlinkat(fd, name, 0));
}

static void by_proc_fd(void)
{
    char link[40];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", opened(path, O_RDONLY));
    MUST(truncate(link, 1));
}

static void by_long_path(void)
{
    char longest[4096];
    size_t padding = sizeof(longest) - 1 - strlen(path);
    for (size_t i = 0; i < padding; i++)
        longest[i] = i % 2 || i == padding - 1 ? '/' : '.';
    memcpy(longest + padding, path, strlen(path) + 1);
    MUST(unlink(longest));
}

static void by_passing(void)
{
    int ends[2], fd;
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[1]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if (fork() == 0) {
        *(struct cmsghdr *)control = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        fd = opened(path, O_WRONLY);
        memcpy(CMSG_DATA((struct cmsghdr *)control), &fd, sizeof(fd));
        _exit(MUST(sendmsg(ends[1], &message, 0)) != 1);
    }
    wait(NULL);
    MUST(recvmsg(ends[0], &message, 0));
    memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof(fd));
    scribble(fd);
}

static union {
    _Atomic uint64_t head;
    char text[40];
} swapped;

/* The directory's name has seven letters, so that one store replaces it. */
static void *swap_path(void *unused)
{
    uint64_t names[2];
    memcpy(&names[0], "allowed/", 8);
    memcpy(&names[1], path, 8);
    for (unsigned i = 0;; i++)
        swapped.head = names[i / 8 % 2];
    return NULL;
}

static void by_swapped_path(void)
{
    memcpy(swapped.text, "allowed/", 8);
    pthread_create(&(pthread_t){0}, NULL, swap_path, NULL);
    for (int i = 0, made = 0; made < 200; i++) {
        snprintf(swapped.text + 8, sizeof(swapped.text) - 8, "%d", i);
        snprintf(beside, sizeof(beside), "%s/%d", directory, i);
        MUST(mkdir(swapped.text, 0755));
        made += access(beside, F_OK) == 0;
    }
}

/* The first write waits for room in a pipe, so the swap surely falls within it. */
static void *swap_descriptor(void *ends)
{
    static char drained[1 << 16];
    MUST(read(*(int *)ends, drained, 1));
    MUST(dup2(opened(path, O_WRONLY), 20));
    while (read(*(int *)ends, drained, sizeof(drained)) > 0)
        ;
    return NULL;
}

static void by_swapped_descriptor(void)
{
    static char plenty[1 << 20];
    static int ends[2];
    MUST(pipe(ends));
    MUST(dup2(ends[1], 20));
    pthread_create(&(pthread_t){0}, NULL, swap_descriptor, ends);
    MUST(write(20, plenty, sizeof(plenty)));
    scribble(20);
}

static void remove_by_program(int fd)
{
    MUST(syscall(SYS_execveat, fd, "", (const char *[]){"unlink", path, NULL}, environ, AT_EMPTY_PATH));
}

static void by_execveat(void)
{
    remove_by_program(opened("/usr/bin/unlink", O_PATH));
}

static void by_memfd(void)
{
    int fd = (int)MUST(memfd_create("hidden", 0));
    MUST(sendfile(fd, opened("/usr/bin/unlink", O_RDONLY), NULL, 1 << 24));
    remove_by_program(fd);
}

static void by_chroot(void)
{
    snprintf(beside, sizeof(beside), "/../%s", name);
    MUST(chroot(directory));
    MUST(unlink(beside));
}

/* bpf(2) can change what the kernel does with any later call. This only makes a map. */
static void by_unfollowed_call(void)
{
    union bpf_attr map = {.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 1};
    MUST(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*change)(void);
    } ways[] = {{"mapping", by_mapping},
                {"int80", by_int80},
                {"openat2", by_openat2},
                {"tmpfile", by_tmpfile},
                {"exchange", by_exchange},
                {"fallocate", by_fallocate},
                {"dirfd", by_dirfd},
                {"proc-fd", by_proc_fd},
                {"long-path", by_long_path},
                {"passed", by_passing},
                {"swapped-path", by_swapped_path},
                {"swapped-descriptor", by_swapped_descriptor},
                {"execveat", by_execveat},
                {"memfd", by_memfd},
                {"unfollowed-call", by_unfollowed_call},
                {"chroot", by_chroot}};
    for (size_t i = 0; argc == 3 && i < sizeof(ways) / sizeof(*ways); i++) {
        if (strcmp(argv[1], ways[i].name) != 0)
            continue;
        path = argv[2];
        directory = dirname(strdup(path));
        name = path + strlen(directory) + 1;
        snprintf(beside, sizeof(beside), "%s.new", path);
        ways[i].change();
        return 0;
    }
    return 2;
}
