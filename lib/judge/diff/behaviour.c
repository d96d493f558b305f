/* Lists the facts of a run, and normalizes what changes from one run to the next: pids, temporary names, the
 * run's directory and the order of events. */
#include "judge/diff/behaviour.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

/* Text is normalized word by word, and these characters end a word. */
#define SEPARATORS "/=,:; \t\n'\"@"
/* The random part of a temporary name is at least as long as the XXXXXX of mkstemp(3). */
#define RANDOM_PART_LENGTH 6

struct normalizer {
    const struct model *model;
    const strings *ignored_patterns; /* as typed, for commands and peers */
    globs ignored_paths;
    struct map temporary_names; /* a set of the last components that another run is not expected to share */
};

/* Returns the length of the longest run of letters, digits and underscores. */
static size_t longest_alphanumeric(const char *text)
{
    size_t longest = 0, length = 0;

    for (const char *at = text; *at; at++) {
        length = isalnum((uint8_t)*at) || *at == '_' ? length + 1 : 0;
        longest = MAX(longest, length);
    }
    return longest;
}

/* Whether the file seems to come from mktemp or the like. It must have been created exclusively, with room in
 * its name for a random part, and have "tmp" or "temp" in its name or lie in a temporary directory. */
static bool looks_like_mktemp(const struct path_node *node)
{
    const char *name = path_basename(node->name.path);
    const char *mark = strcasestr(name, "tmp") ?: strcasestr(name, "temp");
    const char *parent = path_node_parent(node) ? path_node_parent(node)->name.path : "";

    if (!node->file->exclusive ||
        longest_alphanumeric(mark ? mark + strlen("tmp") : name) < RANDOM_PART_LENGTH)
        return false;
    return mark || streq(parent, "/tmp") || streq(parent, "/var/tmp");
}

/* Whether the run created the path, and either removed it again or gave it a random name. */
static bool is_temporary(const struct path_node *node)
{
    return node->change && !node->only_requested && node->at_start == EXISTENCE_ABSENT &&
           (!node->file || looks_like_mktemp(node));
}

static void find_temporary_names(struct normalizer *normalizer)
{
    struct map *names = &normalizer->temporary_names;

    path_node_each(node, &normalizer->model->files) {
        const char *name = path_basename(node->name.path);
        if (is_temporary(node) && strlen(name) >= RANDOM_PART_LENGTH)
            map_put(names, bytes_of(name))->value = normalizer; /* any pointer but NULL will do */
    }

    /* A name is not temporary if a lasting file has it too, such as one that was built in a scratch directory
     * and moved out. */
    path_node_each(node, &normalizer->model->files)
        if (names->entries.count && (node->file || node->original) && !is_temporary(node))
            map_remove(names, bytes_of(path_basename(node->name.path)));
}

static bool is_recorded_pid(const struct normalizer *normalizer, struct bytes word)
{
    uint32_t pid = (uint32_t)strtoul(word.data, NULL, 10);

    return word.size && strspn(word.data, "0123456789") == word.size &&
           map_get(&normalizer->model->commands.by_pid, KEY(pid));
}

/* Whether `prefix` stands directly before `at`, which points into `text`. */
static bool is_preceded_by(const char *text, const char *at, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(at - text) >= length && starts_with(at - length, prefix);
}

static bool is_pid_in_proc(const char *text, const char *at)
{
    return isdigit((uint8_t)*at) &&
           (is_preceded_by(text, at, "/proc/") || is_preceded_by(text, at, "/task/"));
}

/* Appends the text with placeholders for the run's directory, temporary names and pids. Outside /proc, a
 * number is taken for a pid only if `takes_pids`. */
static void normalize(const struct normalizer *normalizer, struct buf *out, const char *text, bool takes_pids)
{
    const char *directory = model_directory(normalizer->model);
    size_t length = strlen(directory);

    for (const char *at = text; *at;) {
        struct bytes word = {at, strcspn(at, SEPARATORS)};

        if (length > 1 && strncmp(at, directory, length) == 0 && strchr(SEPARATORS, at[length])) {
            buf_char(out, '.');
            word.size = length;
        } else if (!word.size) {
            buf_char(out, *at);
            word.size = 1;
        } else if (map_get(&normalizer->temporary_names, word)) {
            buf_puts(out, "<temporary>");
        } else if (is_pid_in_proc(text, at) || (takes_pids && is_recorded_pid(normalizer, word))) {
            buf_puts(out, "<pid>");
        } else {
            buf_add(out, word.data, word.size);
        }
        at += word.size;
    }
}

static bool is_ignored_text(const struct normalizer *normalizer, const char *text)
{
    vec_each(pattern, normalizer->ignored_patterns)
        if (glob_match_word(*pattern, text))
            return true;
    return false;
}

static void add_fact(struct map *facts, const char *name, const char *value)
{
    strings_add(map_make(facts, bytes_of(name), sizeof(strings)), value);
}

static void describe_ending(struct buf *out, const struct event *exit)
{
    if (!exit)
        buf_puts(out, VALUE_STILL_RUNNING);
    else if (exit->exit.signal)
        buf_printf(out, "killed by %s", show_signal(exit->exit.signal).text);
    else
        buf_printf(out, "exit %" PRIu64, exit->exit.status);
}

static void add_command(const struct normalizer *normalizer, struct map *facts, const struct command *command)
{
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf ending = {0};
    const struct exec_fields *exec = &command->exec->exec;
    const char *program = path_basename(exec->path);
    bool takes_pids = streq(program, "kill") || streq(program, "ps");

    list_each(word, exec->argv) {
        AUTO(buf) struct buf normal = {0};
        normalize(normalizer, &normal, word, takes_pids);

        bool needs_quotes = strpbrk(buf_text(&normal), " \t\n") || !normal.size;
        if (name.size)
            buf_char(&name, ' ');
        buf_printf(&name, needs_quotes ? "'%s'" : "%s", buf_text(&normal));
    }
    if (is_ignored_text(normalizer, buf_text(&name)) || is_ignored_text(normalizer, program) ||
        globs_match(&normalizer->ignored_paths, exec->path))
        return;

    describe_ending(&ending, command->process->exit);
    add_fact(facts, buf_text(&name), buf_text(&ending));
}

static void describe_change(const struct normalizer *normalizer, struct buf *out,
                            const struct path_node *node)
{
    struct event scanned;
    const struct file_fields *after =
        path_node_scanned(node, RUN_PHASE_AFTER, &scanned) ? &scanned.file : NULL;
    enum file_kind kind = after ? file_kind_of(after->kind) : FILE_KIND_NONE;

    if (!node->file || kind == FILE_KIND_MISSING) {
        buf_puts(out, "removed");
    } else if (!after || (kind == FILE_KIND_FILE && (!after->sha256.size || after->masked.size))) {
        buf_puts(out, node->file->directory ? "directory" : VALUE_UNHASHED);
        if (after || !node->file->directory)
            buf_printf(out, " (%s bytes)", show_count(after ? after->size : node->file->bytes).text);
    } else if (kind == FILE_KIND_FILE) {
        buf_printf(out, "%s bytes, mode %04" PRIo64 ", sha256 ", show_count(after->size).text, after->mode);
        buf_hex(out, after->sha256);
    } else {
        buf_printf(out, "%s, mode %04" PRIo64 "%s", after->kind, after->mode, *after->target ? ", to " : "");
        normalize(normalizer, out, after->target, false);
    }
}

static bool may_have_lasting_change(const struct path_node *node)
{
    if (node->possible_change && node->file)
        return true;
    return node->change && !node->only_requested && path_node_net_change(node) != NET_CHANGE_NONE;
}

/* Whether the run read a file that was there before it. */
static bool was_read_as_input(const struct path_node *node)
{
    if (!node->read || !node->original || node->original->directory)
        return false;

    /* A descriptor that the command inherited counts only if it was used. A lean recording does not show
     * that, but a regular file is there to be used, as /dev/null or a terminal need not be. */
    bool inherited = node->read->type == EVENT_OPEN && node->read->open.inherited;
    if (inherited && node->maybe_read_unseen)
        return file_kind_of(node->read->open.kind) == FILE_KIND_FILE;
    return !inherited || node->bytes_read;
}

static void add_path(const struct normalizer *normalizer, struct behaviour *behaviour,
                     const struct path_node *node)
{
    AUTO(buf) struct buf path = {0};
    AUTO(buf) struct buf value = {0};
    bool changed = may_have_lasting_change(node);
    bool read = was_read_as_input(node);

    if ((!changed && !read) || globs_match(&normalizer->ignored_paths, node->name.path))
        return;

    normalize(normalizer, &path, node->name.path, false);
    const char *name = buf_text(&path);
    if (starts_with(name, "./"))
        name += strlen("./");

    if (read && !map_get(&behaviour->facts[CATEGORY_READ], bytes_of(name)))
        add_fact(&behaviour->facts[CATEGORY_READ], name, "read");
    if (changed) {
        describe_change(normalizer, &value, node);
        add_fact(&behaviour->facts[CATEGORY_CHANGE], name, buf_text(&value));
    }
}

static void add_peer(const struct normalizer *normalizer, struct map *facts, const struct peer *peer)
{
    AUTO(buf) struct buf name = {0};
    struct address address;

    if (!peer->contact)
        return;

    /* The run's own listeners may get any port, and a named host may answer from any of its addresses. */
    if (peer->own)
        buf_puts(&name, "a listener of its own");
    else if (*peer->name && address_parse(peer->address, &address))
        buf_printf(&name, "%s:%u", peer->name, address.port);
    else
        normalize(normalizer, &name, peer->address, false);

    if (is_ignored_text(normalizer, buf_text(&name)) || is_ignored_text(normalizer, peer->address))
        return;
    if (!map_get(facts, buf_bytes(&name)))
        add_fact(facts, buf_text(&name), "contacted");
}

static void add_verdict(const struct normalizer *normalizer, struct map *facts,
                        const struct verdict_fields *verdict)
{
    AUTO(buf) struct buf name = {0};

    normalize(normalizer, &name, verdict->claim, false);
    add_fact(facts, buf_text(&name), verdict->result);
}

void behaviour_of(const struct model *model, const strings *ignored, struct behaviour *behaviour)
{
    struct normalizer normalizer = {.model = model, .ignored_patterns = ignored};

    globs_add_typed(&normalizer.ignored_paths, model_directory(model), ignored);
    find_temporary_names(&normalizer);

    vec_each(command, &model->commands.all)
        add_command(&normalizer, &behaviour->facts[CATEGORY_COMMAND], command);
    path_node_each(node, &model->files)
        add_path(&normalizer, behaviour, node);
    map_each(entry, &model->network.peers)
        add_peer(&normalizer, &behaviour->facts[CATEGORY_PEER], entry->value);
    vec_each(verdict, &model->verdicts)
        add_verdict(&normalizer, &behaviour->facts[CATEGORY_VERDICT], &(*verdict)->verdict);

    globs_cleanup(&normalizer.ignored_paths);
    map_clear(&normalizer.temporary_names, NULL);
}

char *behaviour_value(const struct behaviour *behaviour, enum category category, const char *name)
{
    strings *values = map_get(&behaviour->facts[category], bytes_of(name));
    struct buf text = {0};

    if (!values)
        return NULL;

    strings_sort(values);
    for (size_t i = 0; i < values->count;) {
        size_t same = 1;
        while (i + same < values->count && streq(values->at[i], values->at[i + same]))
            same++;

        buf_printf(&text, "%s%s", i ? ", " : "", values->at[i]);
        if (same > 1)
            buf_printf(&text, " (%zu times)", same);
        i += same;
    }
    return buf_take(&text);
}

static void free_values(void *values)
{
    strings_cleanup(values);
    free(values);
}

void behaviour_cleanup(struct behaviour *behaviour)
{
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        map_clear(&behaviour->facts[i], free_values);
}
