/*
 * Answers a coding agent's stop hook. A hook must never hold an agent for ever, so it counts how often in a
 * row it has blocked the agent from stopping. Each call is a new process, so the count is kept as the size of
 * a file that is named after the agent's session.
 */
#include "report/prompt/hook.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "report/prompt/problems.h"
#include "report/verdicts.h"

#define REQUEST_LIMIT (16 * MIB)
#define READ_SIZE (64 * KIB)
#define READ_TIMEOUT_MS 2000
#define REASON_LIMIT 400

void hook_read_request(struct buf *request)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    if (isatty(STDIN_FILENO))
        return;

    while (request->size < REQUEST_LIMIT && poll(&input, 1, READ_TIMEOUT_MS) > 0) {
        ssize_t size = read(STDIN_FILENO, buf_reserve(request, READ_SIZE), READ_SIZE);
        if (size <= 0)
            return;
        request->size += (size_t)size;
    }
}

static char *counter_path(const json_t *request)
{
    const char *session = json_string_value(json_object_get(request, "session_id")) ?: "";
    const char *directory = getenv("XDG_RUNTIME_DIR") ?: getenv("TMPDIR");
    AUTO(hasher) struct hasher *hasher = hasher_new();

    hasher_add(hasher, session, strlen(session));
    struct digest digest = hasher_finish(hasher);
    AUTO_FREE char *name = digest_text(&digest);

    return xprintf("%s/ks-hook-%u-%.24s", directory ?: "/tmp", geteuid(), name);
}

/* Returns false if the counter has reached `limit`, is another user's file, or cannot be written. */
static bool increment_counter(const char *path, int open_flags, int64_t limit)
{
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | open_flags, 0600);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
        return false;
    return status.st_size < limit && fd_write(fd, ".", 1) == 0;
}

/*
 * The first block is always allowed, and a repeat only if it can be counted. `request` is NULL if it was not
 * valid JSON, and is then taken for a repeat.
 */
static bool may_block(const char *counter, const json_t *request, int64_t limit)
{
    /* Gemini CLI clears stop_hook_active whenever the agent has used a tool, so it says nothing there. */
    if (streq(member_text(request, "hook_event_name") ?: "", "AfterAgent") ||
        member_text(request, "prompt_response"))
        return increment_counter(counter, O_CREAT, limit);
    if (!request || json_is_true(json_object_get(request, "stop_hook_active")))
        return increment_counter(counter, 0, limit);

    unlink(counter);
    increment_counter(counter, O_CREAT | O_EXCL, limit);
    return limit > 0;
}

void hook_reply_block(struct buf *out, struct bytes prompt)
{
    buf_puts(out, "{\"decision\":\"block\",\"reason\":");
    text_json(out, prompt);
    buf_puts(out, "}\n");
}

void hook_reply_release(struct buf *out, const struct model *model)
{
    AUTO(buf) struct buf message = {0};
    AUTO(verdict_list) verdict_list problems = {0};

    verdicts_problems(model, &problems);
    if (!problems.count) {
        buf_puts(out, "{}\n");
        return;
    }

    buf_puts(&message, "KernelSight does not confirm the work, and has stopped sending the agent back. ");
    verdicts_summary(&message, &model->verdicts);
    buf_puts(&message, ": ");
    text_escape(&message, utf8_prefix(bytes_of(problems.at[0]->verdict.reason), REASON_LIMIT));

    buf_puts(out, "{\"systemMessage\":");
    text_json(out, buf_bytes(&message));
    buf_puts(out, "}\n");
}

int hook_reply(struct buf *out, const struct model *model, struct bytes prompt, struct bytes request,
               int64_t limit)
{
    if (!model->verdicts.count)
        return fail("there are no claims in the evidence; give some with --claims FILE or --claim TEXT");

    json_auto_t *parsed = request.size ? json_loadb(request.data, request.size, JSON_ALLOW_NUL, NULL) : NULL;
    AUTO_FREE char *counter = counter_path(parsed);

    /* Without a request there is no session whose repeats could be counted. */
    if (verdicts_can_be_fixed(model) && (!request.size || may_block(counter, parsed, limit))) {
        hook_reply_block(out, prompt);
        return 0;
    }

    unlink(counter);
    hook_reply_release(out, model);
    return 0;
}
