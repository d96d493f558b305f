/* Knows enough of each launcher's options to find the inner command among its arguments. */
#include "judge/model/launchers.h"

#include "base/glob.h"
#include "base/path.h"

/* The lists of names and of long options are separated by spaces. Short options are a string of letters. */
struct launcher {
    const char *names;                        /* globs */
    const char *with_value, *with_value_long; /* options that take a value */
    const char *no_run, *no_run_long;         /* options with which no operand is run */
    char module_option;                       /* its value is the command, as with python -m */
    bool interpreter, shell;
};

static const struct launcher launchers[] = {
    {
        .names = "sh dash bash rbash ash ksh ksh93 mksh zsh yash fish csh tcsh",
        .with_value = "oO",
        .with_value_long = "--rcfile --init-file",
        .no_run = "cn",
        .no_run_long = "--no-execute",
        .interpreter = true,
        .shell = true,
    },
    {
        .names = "python python[23] python[23].* pypy pypy[23]",
        .with_value = "WX",
        .with_value_long = "--check-hash-based-pycs",
        .no_run = "chV",
        .module_option = 'm',
        .interpreter = true,
    },
    {.names = "perl perl5*", .with_value = "IMm", .no_run = "eEchvV", .interpreter = true},
    {.names = "ruby ruby[0-9]*", .with_value = "ICrE", .no_run = "ech", .interpreter = true},
    {
        .names = "node nodejs",
        .with_value = "rC",
        .with_value_long = "--require --import --loader --experimental-loader --conditions --env-file",
        .no_run = "epchv",
        .no_run_long = "--eval --print --check",
        .interpreter = true,
    },
    {.names = "php php[0-9]*", .with_value = "cd", .no_run = "rlswhv", .interpreter = true},
    {.names = "lua lua5* luajit", .with_value = "l", .interpreter = true},
    {.names = "tclsh tclsh[0-9]* expect", .interpreter = true},
    {
        .names = "ld.so* ld-*.so* ld64.so*",
        .with_value_long = "--library-path --preload --audit --argv0 --inhibit-rpath --glibc-hwcaps-prepend "
                           "--glibc-hwcaps-mask",
        .no_run_long = "--list --verify",
    },
    {.names = "busybox toybox coreutils", .no_run_long = "--install --list"},
    {.names = "valgrind valgrind.bin"},
    {.names = "qemu-x86_64* qemu-i386* qemu-aarch64* qemu-arm* qemu-riscv64*",
     .with_value = "LEUdDgr",
     .with_value_long = "-cpu"},
};

static bool is_listed(const char *list, const char *word)
{
    char pattern[64];

    while (list && *list) {
        size_t length = strcspn(list, " ");
        size_t copied = MIN(length, sizeof(pattern) - 1);

        memcpy(pattern, list, copied);
        pattern[copied] = '\0';
        if (*pattern == *word && glob_match_word(pattern, word))
            return true;
        list += length + strspn(list + length, " ");
    }
    return false;
}

static const struct launcher *find_launcher(const char *program)
{
    for (size_t i = 0; i < LENGTH(launchers); i++)
        if (is_listed(launchers[i].names, path_basename(program)))
            return &launchers[i];
    return NULL;
}

enum option_effect {
    OPTION_ALONE,
    OPTION_TAKES_NEXT,
    OPTION_RUNS_NOTHING,
    OPTION_NAMES_MODULE,
};

/* Reads the word of options at `*letter`. For short options, it leaves `*letter` at the one that decided or,
 * after the module option, at the rest of the word. */
static enum option_effect read_option(const struct launcher *launcher, const char **letter)
{
    if (is_listed(launcher->with_value_long, *letter))
        return OPTION_TAKES_NEXT;
    if (is_listed(launcher->no_run_long, *letter) || is_listed("--help --version", *letter))
        return OPTION_RUNS_NOTHING;
    if ((*letter)[1] == '-')
        return OPTION_ALONE;

    for (++*letter; **letter; ++*letter) {
        if (**letter == launcher->module_option) {
            ++*letter;
            return OPTION_NAMES_MODULE;
        }
        if (launcher->no_run && strchr(launcher->no_run, **letter))
            return OPTION_RUNS_NOTHING;
        if (launcher->with_value && strchr(launcher->with_value, **letter))
            return (*letter)[1] ? OPTION_ALONE : OPTION_TAKES_NEXT;
    }
    return OPTION_ALONE;
}

static const char *next_word(const char *word, const char *end)
{
    return word < end ? word + strlen(word) + 1 : end;
}

static const struct launcher *launcher_of_command(struct bytes argv, const char *path)
{
    if (!argv.size)
        return NULL;

    const struct launcher *launcher = find_launcher(argv.data);
    if (launcher)
        return launcher;

    /* An interpreter is one under any name. A multi-call binary that has been started under the name of an
     * applet launches nothing more. */
    launcher = find_launcher(path);
    return launcher && launcher->interpreter ? launcher : NULL;
}

static bool is_option(const struct launcher *launcher, const char *word)
{
    return (*word == '-' && !streq(word, "-")) || (*word == '+' && launcher->shell);
}

static bool names_input(const char *word)
{
    return streq(word, "-") || streq(word, "/dev/stdin") || starts_with(word, "/dev/fd/");
}

struct inner_command inner_command_of(struct bytes argv, const char *path)
{
    const struct launcher *launcher = launcher_of_command(argv, path);
    if (!launcher)
        return (struct inner_command){0};

    struct inner_command inner = {.shell = launcher->shell};
    const char *end = argv.data + argv.size;
    const char *word = next_word(argv.data, end);

    while (word < end && is_option(launcher, word)) {
        const char *letter = word;
        bool last_option = streq(word, "--");
        enum option_effect effect = read_option(launcher, &letter);

        /* sh -c can still source a file, whereas sh -n runs nothing at all. */
        if (effect == OPTION_RUNS_NOTHING)
            return (struct inner_command){.shell = launcher->shell && *letter != 'n'};
        if (launcher->shell && word[1] != '-' && strchr(word, 's'))
            inner.from_input = true;

        /* The module's name may be joined to its option, as in python -mpytest. */
        word = effect == OPTION_NAMES_MODULE && *letter ? letter : next_word(word, end);
        if (effect == OPTION_TAKES_NEXT)
            word = next_word(word, end);
        if (effect == OPTION_NAMES_MODULE || last_option)
            break;
    }

    if (launcher->interpreter && (word == end || names_input(word)))
        inner.from_input = true;
    if (!inner.from_input)
        inner.argv = (struct bytes){word, (size_t)(end - word)};
    return inner;
}
