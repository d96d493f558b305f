/* traced WAY ARG...: does one of the things that are hard on a tracer. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "must.h"

#define BUSY_THREADS 4
#define CALLS_BEFORE_EXIT 50

static char **arguments;
static _Atomic int made;

static void start_thread(void *(*work)(void *), void *context)
{
    pthread_t thread;
    MUST(-pthread_create(&thread, NULL, work, context));
}

/* Gives one call the seccomp action, and allows the rest. */
static int filter_call(unsigned number, unsigned action, unsigned flags)
{
    struct sock_filter instructions[] = {
        {.code = BPF_LD | BPF_W | BPF_ABS},
        {.code = BPF_JMP | BPF_JEQ | BPF_K, .k = number, .jf = 1},
        {.code = BPF_RET | BPF_K, .k = action},
        {.code = BPF_RET | BPF_K, .k = SECCOMP_RET_ALLOW},
    };
    struct sock_fprog program = {sizeof(instructions) / sizeof(*instructions), instructions};

    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    return (int)MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

static void *run_command(void *unused)
{
    MUST(execvp(arguments[0], arguments));
    return NULL;
}

static void exec_from_thread(void)
{
    start_thread(run_command, NULL);
    for (;;)
        pause();
}

static void *outlive_leader(void *leader)
{
    pthread_join(*(pthread_t *)leader, NULL);
    MUST(write((int)MUST(creat(arguments[0], 0644)), "late", 4));
    exit(7);
}

static void leader_first(void)
{
    static pthread_t leader;

    leader = pthread_self();
    start_thread(outlive_leader, &leader);
    pthread_exit(NULL);
}

static void *make_directories(void *unused)
{
    for (;;) {
        char name[32];
        snprintf(name, sizeof(name), "%d-%d", gettid(), made++);
        MUST(syscall(SYS_mkdirat, AT_FDCWD, name, 0755));
    }
    return NULL;
}

/* The process exits while its other threads are in the middle of their calls. */
static void exit_while_busy(void)
{
    for (int i = 0; i < BUSY_THREADS; i++)
        start_thread(make_directories, NULL);
    while (made < CALLS_BEFORE_EXIT)
        sched_yield();
    _exit(0);
}

static void let_one_call_run(int listener)
{
    struct seccomp_notif request = {0};

    MUST(ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request));
    struct seccomp_notif_resp response = {.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    MUST(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

/* A supervisor lets the child's unlink run, and the tracer's filter is then never asked. */
static void supervised(void)
{
    int listener = filter_call(SYS_unlinkat, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (!MUST(fork()))
        _exit(MUST(unlinkat(AT_FDCWD, arguments[0], 0)));

    let_one_call_run(listener);
    MUST(wait(NULL));
}

/* The same supervisor, around a command. */
static void supervise(void)
{
    int listener = filter_call(SYS_unlinkat, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    int status;
    pid_t command = (pid_t)MUST(fork());
    if (!command)
        run_command(NULL);

    while (!waitpid(command, &status, WNOHANG))
        if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 10) > 0)
            let_one_call_run(listener);
    exit(WEXITSTATUS(status));
}

/* The kernel can read a page that is mapped only for writing, and a tracer cannot. */
static void write_only_page(void)
{
    uint64_t *open_how = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    open_how[0] = O_WRONLY | O_TRUNC;
    MUST(syscall(SYS_openat2, AT_FDCWD, arguments[0], open_how, 3 * sizeof(*open_how)));
}

/* The file is mapped read-only, and then written through that mapping. */
static void protect_later(void)
{
    char *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, (int)MUST(open(arguments[0], O_RDWR)), 0);

    MUST(mprotect(mapped, 1, PROT_READ | PROT_WRITE));
    *mapped = '!';
}

/* These two stand for the policies of container engines. */

static void without_getfd(void)
{
    filter_call(SYS_pidfd_getfd, SECCOMP_RET_ERRNO | EPERM, 0);
    run_command(NULL);
}

static void without_seccomp(void)
{
    filter_call(SYS_seccomp, SECCOMP_RET_ERRNO | EINVAL, 0);
    run_command(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } ways[] = {{"exec-from-thread", exec_from_thread},
                {"leader-first", leader_first},
                {"exit-while-busy", exit_while_busy},
                {"supervised", supervised},
                {"supervise", supervise},
                {"write-only-page", write_only_page},
                {"protect-later", protect_later},
                {"without-getfd", without_getfd},
                {"without-seccomp", without_seccomp}};

    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].act();
            return 0;
        }
    }
    return 2;
}
