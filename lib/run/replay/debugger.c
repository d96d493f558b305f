/*
 *     gdb <--> supervisor <--> stub, in the tracer (collect/record/gdb/stub.c)
 *
 * gdb runs on the host with the user's rights, and what it looks at is a stranger's. So it is told to load no
 * script or library for the program, to run nothing itself, and to read every program through the stub.
 *
 * We stand between the two for three reasons. The command's output can be shown before gdb reports the stop
 * that followed it. Sources can be copied when gdb comes to a new program or library. And the protocol lets a
 * stub ask gdb to read, write and remove the host's files, which nothing in the sandbox must be able to do.
 */
#include "run/replay/debugger.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

#define PIECE_SIZE (64 * KIB)
#define EXIT_NOT_RUN 126

enum {
    FROM_STUB,
    FROM_GDB
};

/* These come after the user's own ~/.gdbinit. */
static const char *const settings[] = {
    "set auto-load off",
    "set libthread-db-search-path /dev/null",
    "set debuginfod enabled off",
    "set auto-connect-native-target off",
    "set sysroot target:",
    "set non-stop off",
    "set breakpoint pending on", /* no library is loaded yet */
    "set pagination off",        /* it prints a line for each file that it tries to read */
    "set remotetimeout 3600",    /* copying sources holds up a reply */
#ifndef __x86_64__
    "set can-use-hw-watchpoints 0",
#endif
};

char *debugger_find(void)
{
    AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");

    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xprintf("%s/gdb", *directory ? directory : ".");
        struct stat status;

        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0)
            return TAKE(path);
    }
    error_set(0, "--gdb needs gdb, which is not in $PATH; install the package of that name");
    return NULL;
}

/* gdb cannot inherit a connection, but only make one. The socket loses its name at once, so that it can be
 * reached only through the descriptor `address`. */
static int listen_without_name(struct debugger *debugger)
{
    AUTO_CLOSE int directory = open(debugger->sources.directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un name = {.sun_family = AF_UNIX};

    snprintf(name.sun_path, sizeof(name.sun_path), "/proc/self/fd/%d/socket", directory);
    debugger->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(debugger->listener, (struct sockaddr *)&name, sizeof(name)) < 0 ||
        listen(debugger->listener, 1) < 0)
        return fail_errno("cannot make a socket for gdb");

    debugger->address = openat(directory, "socket", O_PATH | O_CLOEXEC);
    return debugger->address < 0 || unlinkat(directory, "socket", 0) < 0
               ? fail_errno("cannot make a socket for gdb")
               : 0;
}

int debugger_open(struct debugger *debugger, const struct replay_plan *plan, int *inside)
{
    int ends[2];

    *inside = -1;
    if (!plan->debugged)
        return 0;

    *debugger =
        (struct debugger){.plan = plan, .stub = -1, .root = -1, .listener = -1, .address = -1, .gdb = -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a socket for gdb");
    debugger->stub = ends[0];
    *inside = ends[1];
    return 0;
}

/* Starting gdb. */

static void add_command(strings *words, const char *option, char *command)
{
    strings_add(words, option);
    vec_push(words, command);
}

static void list_arguments(const struct debugger *debugger, strings *words)
{
    const struct source_copies *sources = &debugger->sources;

    strings_add(words, "gdb");
    strings_add(words, "-q");
    for (size_t i = 0; i < LENGTH(settings); i++)
        add_command(words, "-iex", xstrdup(settings[i]));

    /* gdb applies the first rule that fits, and applies the rules again to a path that they have made. */
    add_command(words, "-iex",
                xprintf("set substitute-path \"%s\" \"%s\"", sources->directory, sources->directory));
    add_command(words, "-iex", xprintf("set substitute-path / \"%s\"", sources->top));
    add_command(words, "-iex", xprintf("set directories $cdir \"%s\"", sources->start));
    add_command(words, "-ex", xprintf("target remote /proc/self/fd/%d", FIRST_KEPT_FD));
    vec_each(argument, debugger->plan->gdb_arguments)
        strings_add(words, *argument);
    vec_push(words, NULL);
}

/* Under sudo, gdb has only the rights of the user who called that. */
static bool become(const struct credentials *user)
{
    if (!user->switches_user)
        return true;

    rights_switch(RIGHTS_ROOT);
    return setgroups(user->groups.count, user->groups.at) == 0 &&
           setresgid(user->gid, user->gid, user->gid) == 0 && setresuid(user->uid, user->uid, user->uid) == 0;
}

static _Noreturn void run_gdb(struct debugger *debugger, const struct credentials *user)
{
    strings words = {0}, environment = {0};
    sigset_t none;

    list_arguments(debugger, &words);
    unsetenv("DEBUGINFOD_URLS");
    credentials_environment(user, &environment);
    fds_keep_only((int *[]){&debugger->address}, 1);
    fcntl(debugger->address, F_SETFD, 0);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    if (become(user) && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0)
        execve(debugger->plan->gdb, words.at, environment.at);
    error_set(errno, "cannot run %s", debugger->plan->gdb);
    debugger->plan->warn(error_message());
    _exit(EXIT_NOT_RUN);
}

static void copy_sources(struct debugger *debugger)
{
    bool was_full = debugger->sources.is_full;

    source_copies_update(&debugger->sources, debugger->root);
    debugger->sources_are_stale = false;
    if (debugger->sources.is_full && !was_full)
        debugger->plan->warn("the root has too many text files to copy, so gdb may lack some sources");
}

static int start_gdb(struct debugger *debugger)
{
    AUTO(credentials) struct credentials user = {0};

    if (credentials_find(NULL, &user) < 0 ||
        source_copies_open(&debugger->sources, debugger->plan->pack->start->pack.directory) < 0 ||
        listen_without_name(debugger) < 0)
        return -1;
    copy_sources(debugger);

    pid_t pid = fork();
    if (pid == 0)
        run_gdb(debugger, &user);
    if (pid < 0)
        return fail_errno("cannot start gdb");
    debugger->pid = pid;
    debugger->has_started = true;
    return 0;
}

/* Relaying. */

static void disconnect(struct debugger *debugger)
{
    fd_cleanup(&debugger->stub);
    fd_cleanup(&debugger->gdb);
    fd_cleanup(&debugger->listener);
    fd_cleanup(&debugger->address);
    fd_cleanup(&debugger->root);
}

/* The result of a vFile packet is "F" and a number. A request of the File-I/O extension is "F" and a word. */
static bool asks_for_host_files(struct debugger *debugger, struct bytes piece)
{
    for (size_t i = 0; i < piece.size; i++) {
        char byte = piece.data[i];

        if (byte == '$')
            debugger->reply = REPLY_BEGUN;
        else if (debugger->reply == REPLY_BEGUN)
            debugger->reply = byte == 'F' ? REPLY_FILE_RESULT : REPLY_OTHER;
        else if (debugger->reply == REPLY_OTHER || byte == ',' || byte == ';' || byte == '#')
            debugger->reply = REPLY_OTHER;
        else if (!isxdigit((unsigned char)byte) && byte != '-')
            return true;
    }
    return false;
}

static bool mentions(struct bytes piece, const char *text)
{
    return memmem(piece.data, piece.size, text, strlen(text));
}

/* gdb writes each packet at once. */
static void follow_requests(struct debugger *debugger, struct bytes piece)
{
    debugger->sources_are_stale |= mentions(piece, "$vCont;");
    if (debugger->sources_are_stale && mentions(piece, "$vFile:open:"))
        copy_sources(debugger);
}

static int pass_on(struct debugger *debugger, int from, int to)
{
    char data[PIECE_SIZE];
    ssize_t size = read(from, data, sizeof(data));
    struct bytes piece = {data, (size_t)MAX(size, 0)};

    if (from == debugger->gdb)
        follow_requests(debugger, piece);
    else if (asks_for_host_files(debugger, piece))
        return fail("the replay asked gdb for a file of this machine, and was ended");

    /* SIGPIPE is blocked. */
    if (size <= 0 || fd_write(to, piece.data, piece.size) < 0)
        disconnect(debugger);
    return 0;
}

void debugger_prepare_poll(const struct debugger *debugger, struct pollfd fds[DEBUGGER_POLL_COUNT])
{
    fds[FROM_STUB] = (struct pollfd){.fd = -1, .events = POLLIN};
    fds[FROM_GDB] = fds[FROM_STUB];
    if (debugger->plan && debugger->listener >= 0) {
        fds[FROM_GDB].fd = debugger->listener;
    } else if (debugger->plan) {
        fds[FROM_STUB].fd = debugger->stub;
        fds[FROM_GDB].fd = debugger->gdb;
    }
}

static int take_from_stub(struct debugger *debugger)
{
    if (debugger->has_started)
        return pass_on(debugger, debugger->stub, debugger->gdb);

    debugger->root = fd_receive(debugger->stub, &(char){0}, 1, MSG_DONTWAIT);
    if (debugger->root >= 0)
        return start_gdb(debugger);
    disconnect(debugger);
    return 0;
}

static int take_from_gdb(struct debugger *debugger)
{
    if (debugger->listener < 0)
        return pass_on(debugger, debugger->gdb, debugger->stub);

    debugger->gdb = accept4(debugger->listener, NULL, NULL, SOCK_CLOEXEC);
    fd_cleanup(&debugger->listener);
    fd_cleanup(&debugger->address);
    return debugger->gdb < 0 ? fail_errno("cannot connect to gdb") : 0;
}

int debugger_relay(struct debugger *debugger, const struct pollfd fds[DEBUGGER_POLL_COUNT])
{
    int result = 0;

    if (fds[FROM_GDB].revents)
        result = take_from_gdb(debugger);
    else if (fds[FROM_STUB].revents)
        result = take_from_stub(debugger);
    if (result < 0)
        disconnect(debugger);
    return result;
}

/* Ending. */

void debugger_reap(struct debugger *debugger)
{
    int status;
    if (!debugger->pid || waitpid(debugger->pid, &status, WNOHANG) <= 0)
        return;

    debugger->pid = 0;
    debugger->exit_code = child_exit_code(status);
    disconnect(debugger);
}

void debugger_cancel(struct debugger *debugger)
{
    if (debugger->pid)
        kill(debugger->pid, SIGTERM);
    if (debugger->plan)
        disconnect(debugger);
}

void debugger_cleanup(struct debugger *debugger)
{
    debugger_cancel(debugger);
    if (debugger->pid)
        waitpid(debugger->pid, NULL, 0);
    source_copies_cleanup(&debugger->sources);
}
