#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ask/inquiry.h"
#include "base/file.h"
#include "cli/tool.h"

static struct inquiry_options setup = {.agent = AGENT_DEFAULTS, .duration = 3 * SECOND};
static struct chat_options model = CHAT_DEFAULTS;

static const struct option_spec options[] = {
    {.name = "db",
     .kind = OPTION_TEXT,
     .value = &setup.agent.database,
     .argument = "FILE",
     .help = "ask about this database of ks-signal"},
    {.name = "bundle",
     .kind = OPTION_TEXT,
     .value = &setup.evidence,
     .argument = "FILE",
     .help = "ask about this bundle or stream"},
    {.name = "duration",
     .kind = OPTION_DURATION,
     .value = &setup.duration,
     .argument = "TIME",
     .help = "look at the live host for so long (3s)"},
    AGENT_OPTIONS(setup.agent),
    CHAT_OPTIONS(model),
    {0},
};

static const struct tool tool = {
    .name = "ks-ask",
    .usage = "[OPTION]... [QUESTION] [EVIDENCE]",
    .summary = "Answer questions about this host, a database or a bundle, with measured figures.",
    .options = options};

static bool names_evidence(const char *operand)
{
    return (ends_with(operand, ".ksb") || ends_with(operand, ".kse") || ends_with(operand, ".kse.zst")) &&
           (!strchr(operand, ' ') || file_exists(operand));
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(buf) struct buf question = {0};
    AUTO(chat) struct chat *chat = NULL;
    struct stat status;
    vec_each(operand, &operands) {
        if (names_evidence(*operand) && setup.evidence)
            usage_error("give one bundle; ks-cat merges several, and ks-diff compares two");
        if (names_evidence(*operand))
            setup.evidence = *operand;
        else
            buf_printf(&question, "%s%s", question.size ? " " : "", *operand);
    }
    if (setup.evidence &&
        (streq(setup.evidence, "-") || (stat(setup.evidence, &status) == 0 && !S_ISREG(status.st_mode))))
        usage_error("%s must be a file, since it is read more than once", setup.evidence);
    signal(SIGPIPE, SIG_IGN);
    AUTO(inquiry) struct inquiry *inquiry =
        chat_open(&model, &chat) < 0 ? NULL : inquiry_open(&setup, chat, STDOUT_FILENO);
    int result = !inquiry ? -1 : question.size ? inquiry_answer(inquiry, buf_text(&question)) : inquiry_converse(inquiry) ?: 1;
    return result < 0 ? tool_trouble() : result ? EXIT_FINE : EXIT_UNDECIDED;
}
