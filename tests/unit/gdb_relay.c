/* The supervisor's relay, with socket pairs in the places of gdb and of a stub that misbehaves. */
#include "check.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "run/replay/debugger.h"

/* Sends the text from the stub's side in pieces of this size, and returns whether gdb gets all of it. */
static bool reaches_gdb(const char *text, size_t piece_size)
{
    AUTO(debugger) struct debugger debugger = {0};
    const struct replay_plan plan = {.debugged = &(struct pack_thread){0}};
    AUTO_CLOSE int stub = -1;
    int ends[2];
    char received[64];

    CHECK(debugger_open(&debugger, &plan, &stub) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    AUTO_CLOSE int gdb = ends[1];
    debugger.gdb = ends[0];
    debugger.has_started = true;

    for (size_t at = 0; at < strlen(text); at += piece_size) {
        struct pollfd fds[DEBUGGER_POLL_COUNT];

        CHECK(fd_write(stub, text + at, MIN(piece_size, strlen(text) - at)) == 0);
        debugger_prepare_poll(&debugger, fds);
        CHECK(poll(fds, DEBUGGER_POLL_COUNT, -1) == 1);
        if (debugger_relay(&debugger, fds) < 0)
            break;
    }
    return recv(gdb, received, sizeof(received), MSG_DONTWAIT) == (ssize_t)strlen(text);
}

int main(void)
{
    static const char *const calls[] = {"open",   "close", "read",  "write",  "lseek",        "rename",
                                        "unlink", "stat",  "fstat", "system", "gettimeofday", "isatty"};

    for (size_t piece_size = 1; piece_size < 32; piece_size++) {
        CHECK(reaches_gdb("$F-1,2#00$F5;Fopen#00$OK#9a", piece_size));
        for (size_t i = 0; i < LENGTH(calls); i++) {
            AUTO_FREE char *packets = xprintf("$OK#9a$F%s,1#00", calls[i]);

            CHECK(!reaches_gdb(packets, piece_size));
        }
    }
    return 0;
}
