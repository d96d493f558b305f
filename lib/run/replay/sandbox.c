/* The messages that every process of the sandbox may send. */
#include "run/replay/sandbox.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"

void sandbox_tell(const struct sandbox *sandbox, int kind, const char *text)
{
    struct sandbox_message message = {.kind = kind};

    snprintf(message.text, sizeof(message.text), "%s", text);
    send(sandbox->channel, &message, sizeof(message), MSG_NOSIGNAL);
}

void sandbox_fail(const struct sandbox *sandbox)
{
    sandbox_tell(sandbox, SANDBOX_FAILURE, error_message());
    _exit(1);
}
