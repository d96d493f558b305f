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

#define FIRST_LONG_CODE 256

typedef VEC(struct option_spec) specs;

static const char *tool_name = "ks";
static size_t words_after_separator;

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
    exit(2);
}

static void print_help(const struct tool *tool, const specs *all)
{
    printf("Usage: %s %s\n%s\n\n", tool->name, tool->usage, tool->summary);
    vec_each(spec, all) {
        int width =
            spec->letter ? printf("  -%c, --%s", spec->letter, spec->name) : printf("      --%s", spec->name);
        if (spec->argument)
            width += printf(spec->kind == OPTION_OPTIONAL ? "[=%s]" : " %s", spec->argument);
        printf("%*s%s\n", MAX(28 - width, 2), "", spec->help);
    }
    printf("\nSee %s(1), and ks(7) for how the tools fit together.\n", tool->name);
}

static int store(const struct option_spec *spec, const char *argument)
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

static _Noreturn void refuse_unknown(const specs *all, const char *word)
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

static void parse_with_getopt(const struct tool *tool, const specs *all, int argc, char **argv)
{
    AUTO_FREE struct option *longs = xcalloc(all->count + 1, sizeof(*longs));
    AUTO(buf) struct buf letters = {0};
    buf_puts(&letters, tool->takes_command ? "+:" : ":");
    for (size_t i = 0; i < all->count; i++) {
        const struct option_spec *spec = &all->at[i];
        int argument = spec->kind == OPTION_FLAG       ? no_argument
                       : spec->kind == OPTION_OPTIONAL ? optional_argument
                                                       : required_argument;
        longs[i] = (struct option){.name = spec->name, .has_arg = argument, .val = FIRST_LONG_CODE + (int)i};
        if (spec->letter)
            buf_printf(&letters, "%c%s", spec->letter, argument ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, buf_text(&letters), longs, NULL)) != -1;) {
        if (code == ':')
            usage_error("%s needs a value", argv[optind - 1]);
        if (code == '?')
            refuse_unknown(all, argv[optind - 1]);
        vec_each(spec, all)
            if ((code == spec->letter || code == FIRST_LONG_CODE + (spec - all->at)) &&
                store(spec, optarg) < 0)
                usage_error("--%s: %s", spec->name, error_message());
    }
}

static void ignore_signal(int signal)
{
}

static void prepare_process(void)
{
    /* A recorded command of the same user must not be able to reach into us. */
    prctl(PR_SET_DUMPABLE, 0);
    /* A closed standard descriptor would be reused for one of our files, which would then get our messages.
     */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(2);
    /* A file size limit becomes an error that we can report. Unlike SIG_IGN, a handler does not outlive exec.
     */
    if (signal(SIGXFSZ, ignore_signal) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);

    if (rights_init() < 0) {
        notice("%s", error_message());
        exit(2);
    }
}

strings options_parse(const struct tool *tool, int argc, char **argv)
{
    static bool help, version;
    specs all = {0};
    tool_name = tool->name;
    prepare_process();
    for (const struct option_spec *spec = tool->options; spec->name; spec++)
        vec_push(&all, *spec);
    vec_push(
        &all,
        (struct option_spec){
            .name = "help", .letter = 'h', .kind = OPTION_FLAG, .value = &help, .help = "show this help"});
    vec_push(&all,
             (struct option_spec){
                 .name = "version", .kind = OPTION_FLAG, .value = &version, .help = "show the version"});
    for (int i = argc - 1; i > 0; i--)
        if (streq(argv[i], "--"))
            words_after_separator = (size_t)(argc - 1 - i);
    parse_with_getopt(tool, &all, argc, argv);
    if (help)
        print_help(tool, &all);
    else if (version)
        printf("%s (KernelSight) " VERSION "\n", tool->name);
    free(all.at);
    if (help || version)
        exit(fflush(stdout) == 0 ? 0 : 2);
    strings operands = {0};
    for (int i = optind; i < argc; i++)
        strings_add(&operands, argv[i]);
    return operands;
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
