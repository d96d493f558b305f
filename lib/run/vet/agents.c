/* The table of coding agents. To support another, add an entry and the functions that it names. */
#include "run/vet/agents.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/expression.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

static bool member_is(const json_t *object, const char *name, const char *value)
{
    return streq(member_text(object, name) ?: "", value);
}

/* Claude Code. */

/* The agent may run as another user, so anyone may read these. They hold no secret. */
static int add_temporary(struct hook_setup *setup, const char *name, const json_t *contents)
{
    char *path = path_absolute(setup->temporary.at[0], name);
    vec_push(&setup->temporary, path);
    if (!contents)
        return mkdir(path, 0700) < 0 || chmod(path, 0755) < 0 ? fail_errno("cannot make %s", path) : 0;

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, 0644) < 0 || json_dumpfd(contents, fd, 0) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

/* The hook is in a plugin for this session. With --settings, it would replace the user's own --settings. */
static int install_claude_hook(struct hook_setup *setup)
{
    AUTO_FREE char *directory = xprintf("%s/ks-vet.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(directory) || chmod(directory, 0755) < 0)
        return fail_errno("cannot make a directory for it");
    vec_push(&setup->temporary, file_resolve(directory));

    json_auto_t *manifest = json_pack("{s:s}", "name", "kernelsight");
    json_auto_t *hooks = json_pack("{s:{s:[{s:[{s:s,s:s,s:i}]}]}}", "hooks", "Stop", "hooks", "type",
                                   "command", "command", setup->command, "timeout", setup->timeout);
    if (!hooks)
        return fail("the path of ks-vet is not UTF-8");
    if (add_temporary(setup, ".claude-plugin", NULL) < 0 || add_temporary(setup, "hooks", NULL) < 0 ||
        add_temporary(setup, ".claude-plugin/plugin.json", manifest) < 0 ||
        add_temporary(setup, "hooks/hooks.json", hooks) < 0)
        return -1;

    vec_push(&setup->arguments, xprintf("--plugin-dir=%s", setup->temporary.at[0]));
    return 0;
}

/* Each block of a message is a record of its own, and they share the message's id. */
static void read_claude_record(const json_t *record, struct transcript_end *end)
{
    const json_t *message = json_object_get(record, "message");
    if (!json_is_object(message) || json_is_true(json_object_get(record, "isSidechain")))
        return;

    end->recognised |= member_is(record, "type", "user") || member_is(record, "type", "assistant");
    if (!member_is(record, "type", "assistant"))
        return;

    if (!member_is(message, "id", buf_text(&end->message_id))) {
        end->message.size = 0;
        end->message_id.size = 0;
        buf_puts(&end->message_id, member_text(message, "id") ?: "");
    }
    end->finished = !member_is(message, "stop_reason", "tool_use") &&
                    !json_is_true(json_object_get(record, "isApiErrorMessage"));
    json_each(block, json_object_get(message, "content")) {
        if (member_is(block, "type", "text"))
            buf_printf(&end->message, "%s%s", end->message.size ? "\n" : "",
                       member_text(block, "text") ?: "");
        if (member_is(block, "type", "tool_use"))
            end->finished = false;
    }
}

/* Codex. */

/*
 * Codex runs a hook only if its settings hold the digest of that hook's definition. Giving the digest of ours
 * on the command line trusts that one hook for this run, and leaves every other as it was.
 */
static int install_codex_hook(struct hook_setup *setup)
{
    AUTO(buf) struct buf command = {0};
    AUTO(hasher) struct hasher *hasher = hasher_new();
    json_auto_t *definition =
        json_pack("{s:s,s:[{s:b,s:s,s:i,s:s}]}", "event_name", "stop", "hooks", "async", false, "command",
                  setup->command, "timeout", setup->timeout, "type", "command");
    if (!definition)
        return fail("the path of ks-vet is not UTF-8");

    AUTO_FREE char *canonical = json_dumps(definition, JSON_COMPACT | JSON_SORT_KEYS);
    hasher_add(hasher, canonical, strlen(canonical));
    struct digest digest = hasher_finish(hasher);
    AUTO_FREE char *hex = digest_text(&digest);

    /* A JSON string is a TOML string too. */
    text_json(&command, bytes_of(setup->command));
    strings_add(&setup->arguments, "-c");
    vec_push(&setup->arguments,
             xprintf("hooks={Stop=[{hooks=[{type=\"command\",command=%s,timeout=%d}]}],state={"
                     "\"/<session-flags>/config.toml:stop:0:0\"={trusted_hash=\"sha256:%s\"}}}",
                     buf_text(&command), setup->timeout, hex));
    return 0;
}

static void read_codex_record(const json_t *record, struct transcript_end *end)
{
    const json_t *payload = json_object_get(record, "payload");
    if (!member_is(record, "type", "event_msg"))
        return;

    end->recognised = true;
    if (member_is(payload, "type", "task_started"))
        end->finished = false;
    if (member_is(payload, "type", "task_complete")) {
        end->finished = member_text(payload, "last_agent_message") != NULL;
        end->message.size = 0;
        buf_puts(&end->message, member_text(payload, "last_agent_message") ?: "");
    }
}

/* Gemini CLI. Older releases keep all messages in one object. */

static void read_gemini_record(const json_t *record, struct transcript_end *end)
{
    json_each(message, json_object_get(record, "messages"))
        read_gemini_record(message, end);
    if (!member_is(record, "type", "gemini"))
        return;

    end->recognised = true;
    end->finished = !json_array_size(json_object_get(record, "toolCalls"));
    end->message.size = 0;
    buf_puts(&end->message, member_text(record, "content") ?: "");
    json_each(part, json_object_get(record, "content"))
        buf_puts(&end->message, member_text(part, "text") ?: "");
}

const struct coding_agent coding_agents[] = {
    {
        .name = "Claude Code",
        .program = "(?:^|/)claude(?:-code)?(?:@\\S+)?$",
        .moves = "^(?:-w|--worktree)(?:=|$)",
        .home_setting = "CLAUDE_CONFIG_DIR",
        .own_files = "~/.claude*/** ~/.cache/claude*/** ~/.local/*/claude/** ~/.config/git/ignore "
                     ".claude/settings.local.json .claude/*.lock .claude/.cc-*/**",
        .transcripts = "/projects/[^/]+/[0-9a-f]{8}-[0-9a-f-]+\\.jsonl$",
        .install_hook = install_claude_hook,
        .read_record = read_claude_record,
    },
    {
        .name = "Codex",
        .program = "(?:^|/)codex(?:\\.js|@\\S+|-\\w+-unknown-linux-\\w+)?$",
        .moves = "^(?:-C|--cd|--worktree)(?:=|$)",
        .home_setting = "CODEX_HOME",
        .own_files = "~/.codex",
        .transcripts = "/sessions/.*/rollout-[^/]*\\.jsonl$",
        /* Its terminal interface would hand the work to a daemon that outlives the recording. */
        .own_option = "--no-daemon",
        .install_hook = install_codex_hook,
        .read_record = read_codex_record,
    },
    {
        .name = "Gemini CLI",
        .program = "(?:^|/)gemini(?:-cli)?(?:@\\S+)?$",
        .own_files = "~/.gemini",
        .transcripts = "/chats/session-[^/]*\\.jsonl?$",
        .read_record = read_gemini_record,
    },
    {0},
};

const struct coding_agent *agent_of_command(const strings *command, size_t *index)
{
    bool wrapped =
        expression_matches_text("(?:^|/)(?:env|timeout|nice|nohup|stdbuf|npx|bunx|node)$", command->at[0]);

    for (*index = 0; *index < (wrapped ? command->count : 1); ++*index)
        for (const struct coding_agent *agent = coding_agents; agent->name; agent++)
            if (expression_matches_text(agent->program, command->at[*index]) &&
                !strchr(command->at[*index], '='))
                return agent;
    return NULL;
}

void agents_own_files(const char *home, const char *directory, strings *patterns)
{
    AUTO_FREE char *real_home = file_resolve(*home ? home : "/");

    for (const struct coding_agent *agent = coding_agents; agent->name; agent++) {
        const char *moved = agent->home_setting ? getenv(agent->home_setting) : NULL;
        AUTO_FREE char *list = xstrdup(agent->own_files);

        if (moved && *moved)
            vec_push(patterns, file_resolve(moved));
        for (char *rest = list, *glob; (glob = strsep(&rest, " "));)
            vec_push(patterns, *glob == '~' ? path_absolute(real_home, glob + strlen("~/"))
                                            : path_absolute(directory, glob));
    }
}

bool is_desktop_socket(const char *address)
{
    return expression_matches_text(
        "^unix:(?:@?/tmp/\\.X11-unix/X\\d+|/run/user/\\d+/(?:wayland-\\d+|keyring/\\w+|"
        "gcr/ssh|openssh_agent)|/tmp/ssh-[^/]+/agent\\.\\d+|.*/S\\.(?:gpg-agent|keyboxd)\\S*)$",
        address);
}

void hook_setup_cleanup(struct hook_setup *setup)
{
    for (size_t i = setup->temporary.count; i > 0; i--)
        remove(setup->temporary.at[i - 1]);
    strings_cleanup(&setup->temporary);
    strings_cleanup(&setup->arguments);
}
