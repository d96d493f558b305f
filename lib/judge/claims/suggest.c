/*
 * Proposes claims for ks-verify --suggest. Each candidate is built as text, and then parsed and judged like
 * any other claim. Only one that passes is printed, so the guesses here need not be right.
 */
#include "judge/claims/suggest.h"

#include <inttypes.h>
#include <limits.h>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "judge/claims/decide.h"
#include "judge/claims/kinds.h"

/* Past this many names in one directory, or this depth, the directory is named instead. */
#define NAME_LIMIT 6
#define DEPTH_LIMIT 64

#define COPY_LIMIT 6
#define COMMAND_LIMIT 4
#define COMMAND_SIZE_LIMIT 100 /* bytes */
/* Judging a `ran` claim looks at every command, so no more than this many are tried. */
#define COMMAND_ATTEMPT_LIMIT 100
#define RETRY_LIMIT 3

/* max-memory allows half as much again as the run used, and max-time a multiple. These are added on top. */
#define MEMORY_MARGIN_MIB 8
#define TIME_MARGIN_SECONDS 2
#define TIME_FACTOR 3

struct suggester {
    const struct model *model;
    struct buf *out;
    struct buf claim; /* the candidate that is being built */
};

typedef bool path_filter(const struct path_node *node);

static void add_word(struct suggester *suggester, const char *word)
{
    buf_char(&suggester->claim, ' ');
    words_quote(&suggester->claim, word);
}

/* Appends a glob that matches only the text itself. */
static void escape_glob(struct buf *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (strchr("*?[\\{", *at) || (at == text && strchr("!~", *at)))
            buf_char(out, '\\');
        buf_char(out, *at);
    }
}

static const char *short_path(const struct suggester *suggester, const struct path_node *node)
{
    return path_shorten(node->name.path, model_directory(suggester->model));
}

/* Adds a glob for the path and, if `tree`, for everything below it. */
static void add_glob(struct suggester *suggester, const struct path_node *node, bool tree)
{
    AUTO(buf) struct buf glob = {0};
    const char *path = short_path(suggester, node);

    if (!tree || !streq(path, "."))
        escape_glob(&glob, path);
    if (tree)
        buf_puts(&glob, glob.size ? "/**" : "**");
    add_word(suggester, buf_text(&glob));
}

static bool candidate_holds(struct suggester *suggester)
{
    const struct model *model = suggester->model;
    AUTO(claims) claims list = {0};
    AUTO(finding) struct finding finding = {.model = model, .anchor = anchor_of(model)};
    AUTO(buf) struct buf escaped = {0};

    /* A claim that is not safe to print as it stands is left out. */
    text_escape(&escaped, buf_bytes(&suggester->claim));
    if (escaped.size != suggester->claim.size)
        return false;
    if (claims_parse(buf_text(&suggester->claim), "", &(strings){0}, &list) < 0 || list.count != 1)
        return false;

    decide_claim(&finding, list.at[0]);
    return finding.result == RESULT_PASS;
}

/* Prints the candidate if it holds, and starts the next. Returns whether it held. */
static bool suggest_candidate(struct suggester *suggester)
{
    bool holds = candidate_holds(suggester);

    if (holds)
        buf_printf(suggester->out, "%s\n", buf_text(&suggester->claim));
    suggester->claim.size = 0;
    return holds;
}

static PRINTF(2, 3) bool suggest_text(struct suggester *suggester, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buf_vprintf(&suggester->claim, format, arguments);
    va_end(arguments);
    return suggest_candidate(suggester);
}

static bool has_lasting_change(const struct path_node *node)
{
    return node->change && !node->only_requested && path_node_net_change(node) != NET_CHANGE_NONE;
}

/* A cache is not an output, since a second run need not write it again. */
static bool is_output(const struct path_node *node)
{
    return path_node_was_written(node) && !strcasestr(node->name.path, "cache");
}

static bool is_input(const struct path_node *node)
{
    return node->read && node->original && !node->original->directory && !node->change;
}

/* Adds globs for the paths at or below `top` that the filter selects. A directory is named as a whole if it
 * is selected itself, or has many entries that are. */
static void add_globs(struct suggester *suggester, const struct path_node *top, path_filter *selects,
                      int depth)
{
    size_t count = 0;
    trie_each_child(child, &top->name)
        if (selects((const struct path_node *)child))
            count++;

    if (selects(top)) {
        bool is_directory = top->file ? top->file->directory : top->name.first_child != NULL;
        add_glob(suggester, top, is_directory);
    } else if (count > NAME_LIMIT || depth > DEPTH_LIMIT) {
        add_glob(suggester, top, true);
    } else {
        trie_each_child(child, &top->name)
            add_globs(suggester, (const struct path_node *)child, selects, depth + 1);
    }
}

/* `top` may be NULL. */
static void suggest_paths(struct suggester *suggester, const char *kind, const struct path_node *top,
                          path_filter *selects)
{
    buf_puts(&suggester->claim, kind);
    if (top)
        add_globs(suggester, top, selects, 0);
    suggest_candidate(suggester);
}

/* `sources` holds the files from before the run, by digest. Returns whether a claim was printed. */
static bool suggest_copy(struct suggester *suggester, const struct map *sources, const struct path_node *copy)
{
    const char *kind = "identical";
    struct event storage;
    const struct file_fields *after = &path_node_scanned(copy, RUN_PHASE_AFTER, &storage)->file;
    const struct path_node *source = map_get(sources, after->sha256);

    if (!source) {
        kind = "compressed";
        source = map_get(sources, after->decoded_sha256);
    }
    if (!source || source == copy)
        return false;

    buf_puts(&suggester->claim, kind);
    add_word(suggester, short_path(suggester, source));
    add_word(suggester, short_path(suggester, copy));
    return suggest_candidate(suggester);
}

static void suggest_copies(struct suggester *suggester)
{
    struct map sources = {0};
    size_t count = 0;

    path_node_each(node, &suggester->model->files) {
        struct event before;

        if (path_node_scanned(node, RUN_PHASE_BEFORE, &before) && before.file.sha256.size && before.file.size)
            map_put(&sources, before.file.sha256)->value = (void *)node;
    }

    path_node_each(node, &suggester->model->files) {
        if (count == COPY_LIMIT || !node->after || !path_node_was_written(node))
            continue;
        if (suggest_copy(suggester, &sources, node))
            count++;
    }
    map_clear(&sources, NULL);
}

/* Whether another run is likely to have the same command. That goes for the recorded command and what it
 * started directly, if they are short and name no temporary file. */
static bool is_likely_to_recur(const struct command *command)
{
    const struct process *parent = command->process->parent;
    struct bytes argv = command->exec->exec.argv;

    if (argv.size >= COMMAND_SIZE_LIMIT || (parent && parent->parent))
        return false;

    list_each(word, argv)
        if (strstr(word, "tmp"))
            return false;
    return true;
}

/* Makes a PATTERN that matches these arguments, with the program in any directory. */
static void format_pattern(struct buf *pattern, struct bytes argv)
{
    list_each(word, argv) {
        AUTO(buf) struct buf glob = {0};

        escape_glob(&glob, pattern->size ? word : path_basename(word));
        if (pattern->size)
            buf_char(pattern, ' ');
        words_quote(pattern, buf_text(&glob));
    }
}

/* Maps the PATTERN of each short command to the last process that ran it, which decides a `ran` claim. */
static void find_last_runs(const struct model *model, struct map *last_runs)
{
    AUTO(buf) struct buf pattern = {0};

    vec_each(command, &model->commands.all) {
        pattern.size = 0;
        if (command->exec->exec.argv.size < COMMAND_SIZE_LIMIT + PATH_MAX)
            format_pattern(&pattern, command->exec->exec.argv);
        if (pattern.size)
            map_put(last_runs, buf_bytes(&pattern))->value = command->process;
    }
}

static void suggest_commands(struct suggester *suggester)
{
    AUTO(set) struct map last_runs = {0};
    size_t count = 0, attempts = 0;

    find_last_runs(suggester->model, &last_runs);
    vec_each(command, &suggester->model->commands.all) {
        AUTO(buf) struct buf pattern = {0};
        if (count == COMMAND_LIMIT || attempts == COMMAND_ATTEMPT_LIMIT || !is_likely_to_recur(command))
            continue;

        /* Taking the pattern out means that it is tried only once. */
        format_pattern(&pattern, command->exec->exec.argv);
        const struct process *last = map_remove(&last_runs, buf_bytes(&pattern));
        if (!last || !process_succeeded(last))
            continue;
        buf_puts(&suggester->claim, "ran");
        add_word(suggester, buf_text(&pattern));

        if (strstr(buf_text(suggester->out), buf_text(&suggester->claim))) {
            suggester->claim.size = 0;
            continue;
        }
        attempts++;
        if (suggest_candidate(suggester))
            count++;
    }
}

/* Returns the ADDR that is most likely to match the peer in another run. The caller frees it. */
static char *peer_pattern_for(const struct network *network, const struct peer *peer)
{
    struct address address = {0};

    address_parse(peer->address, &address);
    if (address.port == DNS_PORT)
        return xstrdup("dns");
    if (peer->own && address_is_loopback(&address))
        return xstrdup("loopback");
    if (*peer->name && network_resolved(network, peer->name, show_ip(address).text))
        return xprintf("%s:%u", peer->name, address.port);
    return xstrdup(peer->address);
}

static void suggest_network(struct suggester *suggester)
{
    const struct network *network = &suggester->model->network;
    AUTO(set) struct map patterns = {0};

    buf_puts(&suggester->claim, "connects-only");
    map_each(entry, &network->peers) {
        const struct peer *peer = entry->value;
        AUTO_FREE char *pattern = peer_pattern_for(network, peer);

        if (peer->contact && set_add(&patterns, bytes_of(pattern)))
            add_word(suggester, pattern);
    }
    suggest_candidate(suggester);
    if (!patterns.entries.count)
        return;

    /* Only the lowest limit that holds is printed. */
    for (int retries = 0; retries <= RETRY_LIMIT; retries++)
        if (suggest_text(suggester, "max-retries %d", retries))
            break;
}

static void suggest_resources(struct suggester *suggester)
{
    const struct model *model = suggester->model;
    uint64_t mebibytes = memory_peak_upper_bound(&model->memory) * 3 / 2 / MIB + MEMORY_MARGIN_MIB;
    int64_t seconds =
        model->end ? model->end->end.duration / (SECOND / TIME_FACTOR) + TIME_MARGIN_SECONDS : 0;

    suggest_text(suggester, "no-leak");
    suggest_text(suggester, "max-memory %" PRIu64 "M", mebibytes);
    suggest_text(suggester, "max-time %" PRId64 "s", seconds);
}

void claims_suggest(const struct model *model, struct buf *out)
{
    struct suggester suggester = {.model = model, .out = out};
    const struct path_node *root = files_find(&model->files, "/");

    buf_puts(out, "# These hold for the recorded run. Limits have room for a slower or busier machine.\n");
    suggest_text(&suggester, "exit %" PRIu64, model->end ? model->end->end.status : 0);
    suggest_text(&suggester, "no-crash");
    suggest_commands(&suggester);

    suggest_copies(&suggester);
    suggest_paths(&suggester, "wrote", root, is_output);
    suggest_paths(&suggester, "durable", root, is_output);
    suggest_paths(&suggester, "changes-only", root, has_lasting_change);
    suggest_paths(&suggester, "untouched", files_find(&model->files, model_directory(model)), is_input);

    suggest_network(&suggester);
    suggest_resources(&suggester);
    buf_cleanup(&suggester.claim);
}
