#include "report/prompt/hook.h"

#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "report/verdicts.h"

#define REQUEST_LIMIT (16 * MIB)
#define PATIENCE_MS 2000

void hook_read_request(struct buf *request)
{
    ssize_t size = !isatty(STDIN_FILENO);
    while (size > 0 && request->size < REQUEST_LIMIT &&
           poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PATIENCE_MS) > 0)
        if ((size = read(STDIN_FILENO, buf_reserve(request, 64 * KIB), 64 * KIB)) > 0)
            request->size += (size_t)size;
}

/* Each call is a process of its own, so the count is the size of a file named after the session. */
static char *counter_path(const json_t *request)
{
    const char *session = json_string_value(json_object_get(request, "session_id")) ?: "";
    AUTO(hasher) struct hasher *hasher = hasher_new();
    hasher_add(hasher, session, strlen(session));
    struct digest digest = hasher_finish(hasher);
    AUTO_FREE char *name = digest_text(&digest);
    return xprintf("%s/ks-hook-%u-%.24s", getenv("XDG_RUNTIME_DIR") ?: getenv("TMPDIR") ?: "/tmp", geteuid(), name);
}

/* When the repeats cannot be counted, the agent is let go: a hook must never hold it for ever. */
static bool may_block(const char *path, bool repeating, int64_t limit)
{
    struct stat status;
    if (!repeating)
        unlink(path);
    AUTO_CLOSE int fd = open(
        path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (repeating ? 0 : O_CREAT | O_EXCL),
        0600);
    bool counted = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   status.st_size < limit && fd_write(fd, ".", 1) == 0;
    return counted || (!repeating && limit > 0);
}

int hook_reply(struct buf *out, const struct model *model, struct bytes prompt, struct bytes request,
               int64_t limit)
{
    struct tally tally = tally_verdicts(&model->verdicts);
    AUTO(buf) struct buf summary = {0};
    if (!model->verdicts.count)
        return fail("there are no claims in the evidence; give some with --claims FILE or --claim TEXT");
    json_auto_t *parsed = request.size ? json_loadb(request.data, request.size, JSON_ALLOW_NUL, NULL) : NULL;
    AUTO_FREE char *counter = counter_path(parsed);
    bool holds = !tally.failed && !tally.unknown;
    if (!holds &&
        (!request.size ||
         may_block(counter, !parsed || json_is_true(json_object_get(parsed, "stop_hook_active")), limit))) {
        buf_puts(out, "{\"decision\":\"block\",\"reason\":");
        text_json(out, prompt);
        buf_puts(out, "}\n");
        return 0;
    }
    unlink(counter);
    buf_puts(out, holds ? "{" : "{\"systemMessage\":");
    if (!holds) {
        buf_puts(&summary, "KernelSight does not confirm the work, and has stopped sending the agent back. ");
        verdicts_summary(&summary, &model->verdicts);
        text_json(out, buf_bytes(&summary));
    }
    buf_puts(out, "}\n");
    return 0;
}
