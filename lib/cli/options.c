/* Parses a tool's command line with getopt_long(), prints its --help, and prints its messages. */
#include "cli/options.h"

#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/rights.h"
#include "base/text.h"
#include "base/units.h"

/* getopt_long() returns this plus the index for a long option, which no short option can be. */
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 28

typedef VEC(struct option_spec) option_list;

static const char *tool_name = "ks";
static size_t words_after_separator; /* how many arguments follow the first "--" */

static PRINTF(1, 0) void vnotice(const char *format, va_list arguments)
{
    AUTO(buf) struct buf message = {0};
    AUTO(buf) struct buf line = {0};
    buf_vprintf(&message, format, arguments);
    buf_printf(&line, "%s: ", tool_name);
    text_escape(&line, buf_bytes(&message));
    buf_char(&line, '\n');
    fd_write(STDERR_FILENO, line.data, line.size);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vnotice(format, arguments);
    va_end(arguments);
}

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vnotice(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", tool_name);
    exit(EXIT_TROUBLE);
}

static void print_help(const struct tool *tool, const option_list *all)
{
    printf("Usage: %s %s\n%s\n\n", tool->name, tool->usage, tool->summary);
    vec_each(spec, all) {
        int width;
        if (spec->letter)
            width = printf("  -%c, --%s", spec->letter, spec->name);
        else
            width = printf("      --%s", spec->name);
        if (spec->argument)
            width += printf(spec->kind == OPTION_OPTIONAL ? "[=%s]" : " %s", spec->argument);
        printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", spec->help);
    }
    printf("\nSee %s(1), and ks(7) for how the tools fit together.\n", tool->name);
}

static int store_option(const struct option_spec *spec, const char *argument)
{
    switch (spec->kind) {
    case OPTION_FLAG:
        *(bool *)spec->value = true;
        return 0;
    case OPTION_LIST:
        strings_add(spec->value, argument);
        return 0;
    case OPTION_NUMBER:
        return parse_number(argument, spec->value);
    case OPTION_SIZE:
        return parse_size(argument, spec->value);
    case OPTION_DURATION:
        return parse_duration(argument, spec->value);
    default:
        if (*(const char **)spec->value)
            return fail("it can be given only once");
        *(const char **)spec->value = argument ? argument : "";
        return 0;
    }
}

static _Noreturn void refuse_unknown(const option_list *all, const char *word)
{
    if (!starts_with(word, "--"))
        usage_error("unknown option '-%c'", optopt);

    AUTO_FREE char *typed = xmemdup(word + 2, strcspn(word + 2, "="));
    struct suggestion suggestion = {.typed = typed};
    vec_each(spec, all)
        suggestion_offer(&suggestion, spec->name);

    if (suggestion.best && streq(suggestion.best, typed))
        usage_error("--%s takes no value", typed);
    if (suggestion.best)
        usage_error("unknown option '--%s'; did you mean '--%s'?", typed, suggestion.best);
    usage_error("unknown option '--%s'", typed);
}

/* The `has_arg` of struct option. */
static int argument_requirement(enum option_kind kind)
{
    if (kind == OPTION_FLAG)
        return no_argument;
    return kind == OPTION_OPTIONAL ? optional_argument : required_argument;
}

static void parse_with_getopt(const struct tool *tool, const option_list *all, int argc, char **argv)
{
    AUTO_FREE struct option *long_options = xcalloc(all->count + 1, sizeof(*long_options));
    AUTO(buf) struct buf short_options = {0};

    /* With "+" the first operand ends the options. With ":" getopt prints nothing, and returns ':' for a
     * missing value. */
    buf_puts(&short_options, tool->takes_command ? "+:" : ":");
    for (size_t i = 0; i < all->count; i++) {
        const struct option_spec *spec = &all->at[i];
        int argument = argument_requirement(spec->kind);
        long_options[i] =
            (struct option){.name = spec->name, .has_arg = argument, .val = FIRST_LONG_CODE + (int)i};
        if (spec->letter)
            buf_printf(&short_options, "%c%s", spec->letter, argument ? ":" : "");
    }

    for (int code; (code = getopt_long(argc, argv, buf_text(&short_options), long_options, NULL)) != -1;) {
        if (code == ':')
            usage_error("%s needs a value", argv[optind - 1]);
        if (code == '?')
            refuse_unknown(all, argv[optind - 1]);

        vec_each(spec, all) {
            bool selected = code == spec->letter || code == FIRST_LONG_CODE + (spec - all->at);
            if (selected && store_option(spec, optarg) < 0)
                usage_error("--%s: %s", spec->name, error_message());
        }
    }
}

static void ignore_signal(int signal)
{
}

static void prepare_process(void)
{
    /* A recorded command of the same user must not be able to trace us or open our /proc files. */
    prctl(PR_SET_DUMPABLE, 0);

    /* A closed standard descriptor would be reused for one of our files, and our messages would go there. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(EXIT_TROUBLE);

    /*
     * Make RLIMIT_FSIZE give EFBIG, which we can report, instead of killing us. A handler is used because the
     * command would inherit SIG_IGN across exec. If we inherited SIG_IGN ourselves, it stays.
     */
    if (signal(SIGXFSZ, ignore_signal) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);

    if (rights_init() < 0) {
        notice("%s", error_message());
        exit(EXIT_TROUBLE);
    }
}

static bool wants_help, wants_version;

/* The caller frees `at`. */
static option_list all_options(const struct tool *tool)
{
    static const struct option_spec common_options[] = {
        {.name = "help", .letter = 'h', .kind = OPTION_FLAG, .value = &wants_help, .help = "show this help"},
        {.name = "version", .kind = OPTION_FLAG, .value = &wants_version, .help = "show the version"},
    };
    option_list all = {0};

    for (const struct option_spec *spec = tool->options; spec->name; spec++)
        vec_push(&all, *spec);
    for (size_t i = 0; i < LENGTH(common_options); i++)
        vec_push(&all, common_options[i]);
    return all;
}

/* Call it before getopt_long(), which reorders argv. */
static size_t count_after_separator(int argc, char *const *argv)
{
    for (int i = 1; i < argc; i++)
        if (streq(argv[i], "--"))
            return (size_t)(argc - 1 - i);
    return 0;
}

/* Stores the options, and returns the operands. */
static strings parse_arguments(const struct tool *tool, int argc, char **argv)
{
    option_list all = all_options(tool);

    words_after_separator = count_after_separator(argc, argv);
    optind = 0; /* this makes getopt_long() forget an earlier command line */
    parse_with_getopt(tool, &all, argc, argv);
    free(all.at);

    strings operands = {0};
    for (int i = optind; i < argc; i++)
        strings_add(&operands, argv[i]);
    return operands;
}

void options_speak_as(const struct tool *tool)
{
    tool_name = tool->name;
}

strings options_parse(const struct tool *tool, int argc, char **argv)
{
    options_speak_as(tool);
    prepare_process();

    strings operands = parse_arguments(tool, argc, argv);
    if (!wants_help && !wants_version)
        return operands;

    option_list all = all_options(tool);
    if (wants_help)
        print_help(tool, &all);
    else
        printf("%s (KernelSight) " VERSION "\n", tool->name);
    free(all.at);
    strings_cleanup(&operands);
    exit(fflush(stdout) == 0 ? EXIT_FINE : EXIT_TROUBLE);
}

bool options_parse_wrapper(const struct tool *tool, const strings *words, strings *operands)
{
    int argc = (int)words->count;
    if (!tool->takes_command && !count_after_separator(argc, words->at))
        return false;

    AUTO_FREE char **argv = xcalloc(words->count + 1, sizeof(*argv));
    memcpy(argv, words->at, words->count * sizeof(*argv));
    options_speak_as(tool);
    *operands = parse_arguments(tool, argc, argv);
    return operands->count && !wants_help && !wants_version;
}

void options_take_command(strings *operands, strings *command)
{
    size_t first = operands->count - MIN(words_after_separator, operands->count);
    for (size_t i = first; i < operands->count; i++)
        vec_push(command, operands->at[i]);
    operands->count = first;
}

void notice_text(const char *message)
{
    notice("%s", message);
}
