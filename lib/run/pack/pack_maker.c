/* The tracer packs the files and the readings. This adds what only the tool knows, such as standard input. */
#include "run/pack/pack_maker.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/text.h"
#include "run/pack/input_relay.h"
#include "run/pack/pack_scratch.h"

/* So much of standard input is searched for the values of secret variables. */
#define SCREENED_INPUT_SIZE MIB
#define LISTED_FILE_LIMIT 10

struct pack_maker {
    const struct run_options *run;
    const struct screen_options *options;
    struct pack_setup setup;
    struct credentials credentials;
    struct secret_screen *screen;
    struct input_relay input;
    struct buf typed;
    struct winsize terminal_size;
    char *directory;
    int64_t began;
};

static void find_terminal_size(struct winsize *size)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    const int fds[] = {STDOUT_FILENO, STDERR_FILENO, terminal};

    for (size_t i = 0; i < LENGTH(fds); i++)
        if (ioctl(fds[i], TIOCGWINSZ, size) == 0)
            return;
}

static int prepare(struct pack_maker *maker, const struct screen_options *options, struct run_options *run)
{
    AUTO(strings) strings environment = {0};

    maker->directory = getcwd(NULL, 0);
    if (!maker->directory)
        return fail_errno("cannot find the working directory");
    if (credentials_find(run->session.target.user, &maker->credentials) < 0 ||
        pack_setup_open(&maker->setup) < 0 || input_relay_start(&maker->input) < 0)
        return -1;

    credentials_environment(&maker->credentials, &environment);
    maker->screen = secret_screen_new(options, maker->directory, environment.at);
    maker->setup.keeps_contents = true;
    maker->setup.credentials = &maker->credentials;
    maker->setup.screen = secret_screen_of_files(maker->screen);
    find_terminal_size(&maker->terminal_size);

    run->backend.name = "ptrace";
    run->backend.recorder.pack = &maker->setup;
    run->session.target.start.prepare = pack_fix_addresses;
    run->session.target.start.typed = &maker->typed;
    return 0;
}

struct pack_maker *pack_maker_new(const struct screen_options *options, struct run_options *run)
{
    AUTO(pack_maker) struct pack_maker *maker = NEW(struct pack_maker);

    maker->run = run;
    maker->options = options;
    maker->setup = PACK_SETUP_UNOPENED;
    maker->input = INPUT_RELAY_UNSTARTED;
    maker->began = host_now();
    return prepare(maker, options, run) < 0 ? NULL : TAKE(maker);
}

static bool is_input_screened_out(const struct pack_maker *maker)
{
    const struct pack_screen *files = maker->setup.screen;
    AUTO_FREE char *path = maker->input.kind == FILE_KIND_FILE ? fd_path(STDIN_FILENO) : NULL;
    AUTO_FREE char *head = xrealloc(NULL, SCREENED_INPUT_SIZE, 1);
    ssize_t size = fd_read_at(maker->input.copy, head, SCREENED_INPUT_SIZE, 0);
    AUTO(strings) strings names = {0};

    strings_add(&names, path ?: "/dev/stdin");
    return (path && files->by_path(files, path)) ||
           files->by_contents(files, &names, (struct bytes){head, (size_t)MAX(size, 0)}) ||
           (size > 0 && files->by_path(files, "/dev/stdin")) ||
           secret_screen_finds_value(maker->screen, buf_bytes(&maker->typed));
}

static void list_omitted_files(const struct pack_maker *maker, const struct pack *pack)
{
    size_t count = 0;

    map_each(entry, &pack->files) {
        const struct pack_file *file = entry->value;
        enum omission omitted = omission_of(file->fields->omitted);

        /* What the command could not read either is no loss. */
        if (!omitted || !file->fields->used ||
            (omitted == OMISSION_UNREADABLE && !(file->fields->access & (S_IROTH | S_IXOTH))))
            continue;
        if (count++ < LISTED_FILE_LIMIT) {
            AUTO_FREE char *message =
                xprintf("the pack leaves out %s: %s", path_shorten(entry->key, maker->directory),
                        pack_explain_omission(file));
            maker->run->session.warn(message);
        }
    }

    if (count > LISTED_FILE_LIMIT) {
        AUTO_FREE char *message = xprintf("the pack leaves out %zu more files; ks-cat --files lists them",
                                          count - LISTED_FILE_LIMIT);
        maker->run->session.warn(message);
    }
}

static void report_omissions(const struct pack_maker *maker, const struct pack *pack)
{
    void (*warn)(const char *message) = maker->run->session.warn;
    AUTO(buf) struct buf message = {0};

    list_omitted_files(maker, pack);
    if (pack->start->pack.hidden_variables.size) {
        buf_puts(&message, "the pack leaves out these variables: ");
        text_words(&message, pack->start->pack.hidden_variables);
        if (maker->run->session.target.keep_environment)
            buf_puts(&message, "; but --env keeps their values in the bundle's events");
        warn(buf_text(&message));
    }

    vec_each(pattern, &maker->options->excluded) {
        message.size = 0;
        buf_printf(&message, "--pack-exclude '%s' matches no variable, and no file that the run used",
                   *pattern);
        if (!secret_screen_pattern_matches(*pattern, pack))
            warn(buf_text(&message));
    }

    vec_each(gap, &pack->gaps) {
        message.size = 0;
        buf_printf(&message, "a replay may diverge: %s", (*gap)->pack_gap.reason);
        if (!(*gap)->pack_gap.minor)
            warn(buf_text(&message));
    }
}

static struct pack *complete_index(struct pack_maker *maker)
{
    const struct target_options *target = &maker->run->session.target;
    AUTO(buf) struct buf argv = {0};
    struct utsname host;

    uname(&host);
    vec_each(word, &target->command)
        buf_item(&argv, *word);

    struct event start = {
        .type = EVENT_PACK,
        .time = maker->began,
        .pack = {.version = PACK_VERSION,
                 .architecture = host.machine,
                 .kernel = host.release,
                 .host = host.nodename,
                 .argv = buf_bytes(&argv),
                 .directory = maker->directory,
                 .environment = secret_screen_environment(maker->screen),
                 .hidden_variables = secret_screen_hidden_variables(maker->screen),
                 .uid = maker->credentials.uid,
                 .gid = maker->credentials.gid,
                 .duration = host_now() - maker->began,
                 .timeout = target->timeout,
                 .stall = target->stall,
                 .grace = target->grace,
                 .input = file_kind_name(maker->input.kind),
                 .input_offset = maker->input.offset,
                 .input_open = maker->input.still_open,
                 .typed = buf_bytes(&maker->typed),
                 .rows = maker->terminal_size.ws_row,
                 .columns = maker->terminal_size.ws_col},
    };
    return pack_setup_complete(&maker->setup, &start, maker->input.problem);
}

static int finish(struct pack_maker *maker, const struct ending *ending, struct output *bundle)
{
    if (input_relay_stop(&maker->input) < 0)
        return -1;
    if (is_input_screened_out(maker)) {
        fd_cleanup(&maker->input.copy);
        maker->typed.size = 0;
        maker->input.problem =
            "standard input is left out of the pack, since it is excluded or holds a secret";
    }

    AUTO(pack) struct pack *pack = complete_index(maker);
    if (!pack || pack_setup_attach(&maker->setup, maker->input.copy, ending->cancelled_by, bundle) < 0)
        return -1;
    report_omissions(maker, pack);
    if (ending->wait_status && *ending->hindrance)
        maker->run->session.warn(
            "--pack cannot do without the tracer; for LeakSanitizer, set ASAN_OPTIONS=detect_leaks=0");
    return 0;
}

int pack_maker_finish(struct pack_maker *maker, const struct ending *ending, struct output *bundle)
{
    int result = finish(maker, ending, bundle);

    /* If the disk is full, this may leave room for the rest of the evidence. */
    pack_setup_cleanup(&maker->setup);
    input_relay_cleanup(&maker->input);
    return result < 0 ? fail_in("the run could not be packed, and cannot be replayed") : 0;
}

void pack_maker_free(struct pack_maker *maker)
{
    if (!maker)
        return;

    pack_setup_cleanup(&maker->setup);
    input_relay_cleanup(&maker->input);
    credentials_cleanup(&maker->credentials);
    secret_screen_free(maker->screen);
    buf_cleanup(&maker->typed);
    free(maker->directory);
    free(maker);
}
