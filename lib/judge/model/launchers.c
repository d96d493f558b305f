#include "judge/model/launchers.h"

#include "base/glob.h"
#include "base/path.h"

/* The lists of names and long options are separated by spaces. */
struct launcher {
    const char *names;
    const char *valued, *valued_long; /* options that take a value */
    const char *inert, *inert_long;   /* options with which no operand is run */
    char module_option;               /* its value is the command, as with python -m */
    bool interpreter, shell;
};

static const struct launcher launchers[] = {
    {
        .names = "sh dash bash rbash ash ksh ksh93 mksh zsh yash fish csh tcsh",
        .valued = "oO",
        .valued_long = "--rcfile --init-file",
        .inert = "cn",
        .inert_long = "--no-execute",
        .interpreter = true,
        .shell = true,
    },
    {
        .names = "python python[23] python[23].* pypy pypy[23]",
        .valued = "WX",
        .valued_long = "--check-hash-based-pycs",
        .inert = "chV",
        .module_option = 'm',
        .interpreter = true,
    },
    {.names = "perl perl5*", .valued = "IMm", .inert = "eEchvV", .interpreter = true},
    {.names = "ruby ruby[0-9]*", .valued = "ICrE", .inert = "ech", .interpreter = true},
    {
        .names = "node nodejs",
        .valued = "rC",
        .valued_long = "--require --import --loader --experimental-loader --conditions --env-file",
        .inert = "epchv",
        .inert_long = "--eval --print --check",
        .interpreter = true,
    },
    {.names = "php php[0-9]*", .valued = "cd", .inert = "rlswhv", .interpreter = true},
    {.names = "lua lua5* luajit", .valued = "l", .interpreter = true},
    {.names = "tclsh tclsh[0-9]* expect", .interpreter = true},
    {
        .names = "ld.so* ld-*.so* ld64.so*",
        .valued_long = "--library-path --preload --audit --argv0 --inhibit-rpath --glibc-hwcaps-prepend "
                       "--glibc-hwcaps-mask",
        .inert_long = "--list --verify",
    },
    {.names = "busybox toybox coreutils", .inert_long = "--install --list"},
    {.names = "valgrind valgrind.bin"},
    {.names = "qemu-x86_64* qemu-i386* qemu-aarch64* qemu-arm* qemu-riscv64*",
     .valued = "LEUdDgr",
     .valued_long = "-cpu"},
};

static bool is_listed(const char *list, const char *word)
{
    char pattern[64];

    while (list && *list) {
        size_t length = strcspn(list, " ");
        *(char *)mempcpy(pattern, list, MIN(length, sizeof(pattern) - 1)) = '\0';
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

/* Moves `*letter` to the module's name if that is joined to the option. */
static enum option_effect read_option(const struct launcher *launcher, const char **letter)
{
    if (is_listed(launcher->valued_long, *letter))
        return OPTION_TAKES_NEXT;
    if (is_listed(launcher->inert_long, *letter) || is_listed("--help --version", *letter))
        return OPTION_RUNS_NOTHING;
    if ((*letter)[1] == '-')
        return OPTION_ALONE;

    while (*++*letter) {
        if (**letter == launcher->module_option) {
            ++*letter;
            return OPTION_NAMES_MODULE;
        }
        if (launcher->inert && strchr(launcher->inert, **letter))
            return OPTION_RUNS_NOTHING;
        if (launcher->valued && strchr(launcher->valued, **letter))
            return (*letter)[1] ? OPTION_ALONE : OPTION_TAKES_NEXT;
    }
    return OPTION_ALONE;
}

static const char *next_word(const char *word, const char *end)
{
    return word < end ? word + strlen(word) + 1 : end;
}

struct launch launch_of(struct bytes argv, const char *path)
{
    const struct launcher *launcher = argv.size ? find_launcher(argv.data) : NULL;

    /* A multi-call binary that has been started under the name of an applet launches nothing more. */
    if (!launcher && argv.size && (launcher = find_launcher(path)) && !launcher->interpreter)
        launcher = NULL;
    if (!launcher)
        return (struct launch){0};

    struct launch launch = {.shell = launcher->shell};
    const char *end = argv.data + argv.size, *word = next_word(argv.data, end);
    while (word < end && (*word == '-' || (*word == '+' && launcher->shell)) && !streq(word, "-")) {
        const char *letter = word;
        bool last_option = streq(word, "--");
        enum option_effect effect = read_option(launcher, &letter);

        if (effect == OPTION_RUNS_NOTHING)
            return (struct launch){.shell = launcher->shell && *letter != 'n'};
        launch.from_input |= launcher->shell && word[1] != '-' && strchr(word, 's');
        word = effect == OPTION_NAMES_MODULE && *letter ? letter : next_word(word, end);
        if (effect == OPTION_TAKES_NEXT)
            word = next_word(word, end);
        if (effect == OPTION_NAMES_MODULE || last_option)
            break;
    }

    launch.from_input |=
        launcher->interpreter &&
        (word == end || streq(word, "-") || streq(word, "/dev/stdin") || starts_with(word, "/dev/fd/"));
    if (!launch.from_input)
        launch.argv = (struct bytes){word, (size_t)(end - word)};
    return launch;
}
