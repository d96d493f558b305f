/* ks-ask answers questions about the live host, a database or a bundle. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ask/inquiry.h"
#include "base/file.h"
#include "cli/agent_options.h"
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

/* A question may end in a file's name too, so an operand with a space counts only if the file exists. */
static bool names_evidence(const char *operand)
{
    return (ends_with(operand, ".ksb") || ends_with(operand, ".kse") || ends_with(operand, ".kse.zst")) &&
           (!strchr(operand, ' ') || file_exists(operand));
}

/* Sets setup.evidence from the operand that names it, and joins the other operands into `question`. */
static void parse_operands(const strings *operands, struct buf *question)
{
    vec_each(operand, operands) {
        if (!names_evidence(*operand))
            buf_printf(question, "%s%s", question->size ? " " : "", *operand);
        else if (setup.evidence)
            usage_error("give one bundle; ks-cat merges several, and ks-diff compares two");
        else
            setup.evidence = *operand;
    }
}

static bool can_be_read_only_once(const char *path)
{
    struct stat status;
    return streq(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(buf) struct buf question = {0};
    parse_operands(&operands, &question);
    if (setup.evidence && can_be_read_only_once(setup.evidence))
        usage_error("%s must be a file, since it is read more than once", setup.evidence);

    /* A reader that goes away must not kill us between an action and its undo. */
    signal(SIGPIPE, SIG_IGN);

    AUTO(chat) struct chat *chat = NULL;
    if (chat_open(&model, &chat) < 0)
        return tool_trouble();
    AUTO(inquiry) struct inquiry *inquiry = inquiry_open(&setup, chat, STDOUT_FILENO);
    if (!inquiry)
        return tool_trouble();

    if (!question.size)
        return inquiry_run_console(inquiry) < 0 ? tool_trouble() : EXIT_FINE;

    int answered = inquiry_answer(inquiry, buf_text(&question));
    if (answered < 0)
        return tool_trouble();
    return answered ? EXIT_FINE : EXIT_UNDECIDED;
}
