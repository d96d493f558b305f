/*
 * A pack has only what its run used, which is seldom ls or an editor and may not even be a shell. So copies
 * of ours go in a directory of their own, with their libraries and their dynamic loader. Each is started
 * through that loader by a shell function, so that the recorded programs see neither them nor any new
 * variable.
 */
#include "run/replay/shell.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "run/replay/streams.h"
#include "sys/elf_headers.h"

#define LENT "/.shell"
#define START_UP_FILE LENT "/bashrc"
#define LENT_FILE_LIMIT (64 * MIB)
#define LIBRARY_ARROW " => "

static const char *const tools[] = {"cat",  "chmod", "cp",   "diff",  "env", "find", "grep", "head",
                                    "less", "ln",    "ls",   "mkdir", "mv",  "nano", "rm",   "sed",
                                    "sort", "stat",  "tail", "touch", "vi",  "wc"};
static const char *const program_directories[] = {"/usr/bin", "/bin"};
static const char *const terminfo_directories[] = {"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"};

static int lend(struct replay_plan *plan, const char *source, const char *directory, const char *name)
{
    AUTO_FREE char *path = xprintf(LENT "/%s/%s", directory, name);
    AUTO(buf) struct buf contents = {0};

    vec_each(file, &plan->replacements)
        if (streq(file->path, path))
            return 0;
    if (file_read(source, LENT_FILE_LIMIT, &contents) < 0)
        return -1;

    vec_push(&plan->replacements,
             (struct replacement_file){.path = TAKE(path), .contents = contents, .mode = 0755});
    contents = (struct buf){0};
    return 0;
}

/* The loader lists a library as "NAME => PATH (ADDRESS)". */
static int lend_libraries(struct replay_plan *plan, const char *loader, const char *program)
{
    AUTO(buf) struct buf command = {0};
    AUTO_FREE char *line = NULL;
    int result = 0;

    buf_puts(&command, "unset LD_PRELOAD; ");
    text_shell_word(&command, loader);
    buf_puts(&command, " --list ");
    text_shell_word(&command, program);
    FILE *list =
        popen(buf_text(&command), "re"); /* NOLINT(cert-env33-c): both words are fixed or the system's */
    if (!list)
        return fail_errno("cannot list the libraries of %s", program);

    for (size_t room = 0; result == 0 && getline(&line, &room, list) > 0;) {
        char *arrow = strstr(line, LIBRARY_ARROW), *address = strrchr(line, '(');
        if (!arrow || address <= arrow + strlen(LIBRARY_ARROW))
            continue;

        *arrow = '\0';
        address[-1] = '\0';
        result = lend(plan, arrow + strlen(LIBRARY_ARROW), "lib", path_basename(line + strspn(line, "\t ")));
    }
    pclose(list);
    return result;
}

/* Appends the words that start the copy. Returns 1, 0 if this machine has no such program, or -1. */
static int lend_program(struct replay_plan *plan, const char *name, strings *words)
{
    for (size_t i = 0; i < LENGTH(program_directories); i++) {
        AUTO_FREE char *path = xprintf("%s/%s", program_directories[i], name);
        AUTO_CLOSE int fd = file_open(path, O_RDONLY | O_CLOEXEC);
        AUTO_FREE char *loader = fd < 0 ? NULL : elf_loader_of(fd);
        if (!loader)
            continue;

        if (lend(plan, path, "bin", name) < 0 || lend(plan, loader, "lib", path_basename(loader)) < 0 ||
            lend_libraries(plan, loader, path) < 0)
            return -1;
        vec_push(words, xprintf(LENT "/lib/%s", path_basename(loader)));
        strings_add(words, "--library-path");
        strings_add(words, LENT "/lib");
        vec_push(words, xprintf(LENT "/bin/%s", name));
        return 1;
    }
    return 0;
}

static int lend_terminal_description(struct replay_plan *plan, const char *terminal)
{
    for (size_t i = 0; *terminal && !strchr(terminal, '/') && i < LENGTH(terminfo_directories); i++) {
        AUTO_FREE char *name = xprintf("%c/%s", *terminal, terminal);
        AUTO_FREE char *path = xprintf("%s/%s", terminfo_directories[i], name);

        if (file_exists(path))
            return lend(plan, path, "terminfo", name);
    }
    return 0;
}

static bool pack_has_program(const struct replay_plan *plan, const char *name)
{
    vec_each(variable, &plan->environment) {
        AUTO_FREE char *directories =
            *variable && starts_with(*variable, "PATH=") ? xstrdup(strchr(*variable, '=') + 1) : NULL;

        for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
            AUTO_FREE char *path = xprintf("%s/%s", *directory ? directory : ".", name);
            const struct pack_file *file = pack_find(plan->pack, path, NULL);

            if (file && file->kind == FILE_KIND_FILE)
                return file->blob != NULL;
        }
    }
    return false;
}

static void add_words(struct buf *script, const strings *words)
{
    vec_each(word, words) {
        buf_char(script, ' ');
        text_single_quote(script, *word);
    }
}

static int write_functions(struct replay_plan *plan, const char *terminal, struct buf *script)
{
    for (size_t i = 0; i < LENGTH(tools); i++) {
        AUTO(strings) strings words = {0};
        int lent = pack_has_program(plan, tools[i]) ? 0 : lend_program(plan, tools[i], &words);
        if (lent < 0)
            return -1;
        if (!lent)
            continue;

        buf_printf(script, "%s() { LD_PRELOAD= TERMINFO=" LENT "/terminfo TERM=", tools[i]);
        text_single_quote(script, terminal);
        add_words(script, &words);
        buf_puts(script, " \"$@\"; }\n");
    }

    buf_puts(script, "rerun() { (exec --");
    add_words(script, &plan->command);
    buf_puts(script, "); }\nPS1='replay:\\w\\$ '\n");
    return 0;
}

int shell_plan(struct replay_plan *plan)
{
    const char *terminal = getenv("TERM") ?: "dumb";
    AUTO(strings) strings command = {0};
    AUTO(buf) struct buf script = {0};

    int lent = lend_program(plan, "bash", &command);
    if (lent == 0)
        return fail("--shell needs bash on this machine");
    if (lent < 0 || lend_terminal_description(plan, terminal) < 0 ||
        write_functions(plan, terminal, &script) < 0)
        return fail_in("--shell");

    /* Only an interactive bash reads a start-up file. */
    if (streams_are_terminal()) {
        buf_puts(&script, "echo 'This is the root as the recorded command found it. rerun runs that command; "
                          "exit discards all changes.'\n");
        strings_add(&command, "--rcfile");
        strings_add(&command, START_UP_FILE);
    } else {
        plan->first_input = ". " START_UP_FILE "\n";
    }

    vec_push(&plan->replacements,
             (struct replacement_file){.path = xstrdup(START_UP_FILE), .contents = script, .mode = 0644});
    script = (struct buf){0};
    strings_cleanup(&plan->command);
    plan->command = command;
    command = (strings){0};
    return 0;
}
