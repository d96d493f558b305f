/* Lists the facts of a run, in a form that does not depend on the order of its events. */
#include "judge/diff/behaviour.h"

#include <inttypes.h>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define PYTHON_CACHE "/__pycache__/"

struct fact_listing {
    const struct run_details *details;
    const struct normalizer *normalizer;
    const strings *ignored_patterns; /* as typed, for commands and peers */
    globs ignored_paths;
    struct behaviour *behaviour;
};

static bool is_ignored_text(const struct fact_listing *listing, const char *text)
{
    vec_each(pattern, listing->ignored_patterns)
        if (glob_match_word(*pattern, text))
            return true;
    return false;
}

static char *keep_string(const struct fact_listing *listing, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_alloc(&listing->behaviour->arena, size), text, size);
}

/* Finds the fact or adds it. `pid` is the process that chose the name, or 0. */
static struct fact *fact_named(const struct fact_listing *listing, enum category category, const char *name,
                               uint32_t pid)
{
    struct map_entry *entry = map_put(&listing->behaviour->facts[category], bytes_of(name));
    if (entry->value)
        return entry->value;

    AUTO(buf) struct buf loose = {0};
    struct fact *fact = arena_alloc(&listing->behaviour->arena, sizeof(*fact));
    normalize_loosely(listing->normalizer, &loose, bytes_of(name), (struct text_origin){.pid = pid});

    fact->name = entry->key;
    if (!streq(buf_text(&loose), name))
        fact->loose_name = keep_string(listing, loose.data);
    entry->value = fact;
    return fact;
}

static void add_value(const struct fact_listing *listing, struct fact *fact, const char *exact)
{
    struct fact_value *value = arena_alloc(&listing->behaviour->arena, sizeof(*value));

    *value = (struct fact_value){.exact = keep_string(listing, exact), .names = "", .next = fact->values};
    fact->values = value;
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

/* Maven's test process asks once a second whether its parent is alive, so how often depends on the machine's
 * speed. */
static bool is_heartbeat(const char *command)
{
    static const char *const forms[] = {
        "/bin/ps -o etime= -p <pid>",
        "/usr/bin/ps -o etime= -p <pid>",
        "/bin/sh -c '/bin/ps -o etime= -p <pid>'",
        "/bin/sh -c '/usr/bin/ps -o etime= -p <pid>'",
    };

    for (size_t i = 0; i < LENGTH(forms); i++)
        if (streq(command, forms[i]))
            return true;
    return false;
}

/* The JVM starts each program through a helper, whose arguments are the numbers of some descriptors. The
 * program that it became is a command of its own. */
static bool is_spawn_helper(const struct command *command)
{
    return streq(path_basename(command->exec->exec.path), "jspawnhelper") &&
           command->process->exec != command->exec;
}

/* Parallel jobs each ask a tool for its version until one has the answer, so how often they do is chance. */
static bool asks_for_version(struct bytes argv)
{
    static const char *const options[] = {"--version", "-version", "-V=full", "-vV"};
    if (!argv.size)
        return false;

    size_t program_size = strlen(argv.data) + 1;
    struct bytes rest = {argv.data + program_size, argv.size - program_size};

    for (size_t i = 0; i < LENGTH(options); i++)
        if (bytes_equal(rest, (struct bytes){options[i], strlen(options[i]) + 1}))
            return true;
    return false;
}

static bool has_value(const struct fact *fact, const char *exact)
{
    for (const struct fact_value *value = fact->values; value; value = value->next)
        if (streq(value->exact, exact))
            return true;
    return false;
}

static void add_command(const struct fact_listing *listing, const struct command *command)
{
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf ending = {0};
    const struct exec_fields *exec = &command->exec->exec;

    list_each(word, exec->argv) {
        AUTO(buf) struct buf normal = {0};
        normalize_exactly(listing->normalizer, &normal, word);

        bool needs_quotes = strpbrk(buf_text(&normal), " \t\n") || !normal.size;
        if (name.size)
            buf_char(&name, ' ');
        buf_printf(&name, needs_quotes ? "'%s'" : "%s", buf_text(&normal));
    }
    if (is_ignored_text(listing, buf_text(&name)) || is_ignored_text(listing, path_basename(exec->path)) ||
        globs_match(&listing->ignored_paths, exec->path))
        return;

    describe_ending(&ending, command->process->exit);
    struct fact *fact = fact_named(listing, CATEGORY_COMMAND, buf_text(&name), command->process->pid);
    fact->bookkeeping = (fact->loose_name && is_heartbeat(fact->loose_name)) || is_spawn_helper(command);
    if (!fact->values) {
        fact->began = command->exec->time;
        fact->ended = command->process->exit ? command->process->exit->time : 0;
    }
    if (asks_for_version(exec->argv) && has_value(fact, buf_text(&ending)))
        return;

    AUTO(buf) struct buf names = {0};
    add_value(listing, fact, buf_text(&ending));
    find_names(&names, exec->argv, &listing->normalizer->plain_names);
    if (names.size)
        fact->values->names = keep_string(listing, buf_text(&names));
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
        normalize_exactly(normalizer, out, after->target);
    }
}

/* The value of a file without its run's times and the like, or NULL if that is not known or is no different.
 */
static char *describe_loosely(const struct fact_listing *listing, const struct path_node *node)
{
    const struct event *event = map_get(&listing->details->fingerprints, bytes_of(node->name.path));
    struct event scanned;

    if (!event || !event->fingerprint.normalized.size ||
        !path_node_scanned(node, RUN_PHASE_AFTER, &scanned) || !scanned.file.sha256.size ||
        scanned.file.size != event->fingerprint.size || scanned.file.ctime > event->time)
        return NULL;

    AUTO(buf) struct buf text = {0};
    buf_printf(&text, "mode %04" PRIo64 ", normalized ", scanned.file.mode);
    buf_hex(&text, event->fingerprint.normalized);
    return keep_string(listing, buf_text(&text));
}

static bool may_have_lasting_change(const struct path_node *node)
{
    if (node->possible_change && node->file)
        return true;
    return node->change && !node->only_requested && path_node_net_change(node) != NET_CHANGE_NONE;
}

bool was_read_as_input(const struct path_node *node)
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

char *source_of_compiled(const char *path)
{
    const char *cache = strstr(path, PYTHON_CACHE), *name = path_basename(path);

    if (!cache || !ends_with(name, ".pyc"))
        return NULL;
    return xprintf("%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."), name);
}

/* Returns NULL if the path is ignored. */
static struct fact *fact_of_path(const struct fact_listing *listing, enum category category, const char *path,
                                 uint32_t pid)
{
    if (globs_match(&listing->ignored_paths, path))
        return NULL;

    AUTO_FREE char *name = run_details_name(listing->details, path);
    struct fact *fact = fact_named(listing, category, name, pid);
    fact->bookkeeping = is_bookkeeping(listing->details, path);
    return fact;
}

/* Whether Python reads a module or its compiled copy depends only on whether an earlier run has left one. */
static void add_read(const struct fact_listing *listing, const struct path_node *node)
{
    AUTO_FREE char *source = source_of_compiled(node->name.path);
    struct fact *fact = fact_of_path(listing, CATEGORY_READ, source ?: node->name.path, node->read->pid);

    if (fact && !fact->values)
        add_value(listing, fact, "read");
}

static void add_change(const struct fact_listing *listing, const struct path_node *node)
{
    AUTO(buf) struct buf value = {0};
    struct fact *fact =
        fact_of_path(listing, CATEGORY_CHANGE, node->name.path, (node->change ?: node->possible_change)->pid);
    if (!fact)
        return;

    fact->began = (node->change ?: node->possible_change)->time;
    fact->ended = fact->began;
    describe_change(listing->normalizer, &value, node);
    add_value(listing, fact, buf_text(&value));
    fact->values->loose = describe_loosely(listing, node);
}

static void add_peer(const struct fact_listing *listing, const struct peer *peer)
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
        normalize_exactly(listing->normalizer, &name, peer->address);

    if (is_ignored_text(listing, buf_text(&name)) || is_ignored_text(listing, peer->address))
        return;

    /* A host's port is no less real for being one that the run had locally too. */
    struct fact *fact = fact_named(listing, CATEGORY_PEER, buf_text(&name), 0);
    if (peer->internet)
        fact->loose_name = NULL;
    if (!fact->values)
        add_value(listing, fact, "contacted");
}

static void add_verdict(const struct fact_listing *listing, const struct verdict_fields *verdict)
{
    AUTO(buf) struct buf name = {0};

    normalize_exactly(listing->normalizer, &name, verdict->claim);
    add_value(listing, fact_named(listing, CATEGORY_VERDICT, buf_text(&name), 0), verdict->result);
}

void behaviour_of(const struct model *model, const struct run_details *details, const strings *ignored,
                  struct behaviour *behaviour)
{
    struct fact_listing listing = {.details = details,
                                   .normalizer = &details->normalizer,
                                   .ignored_patterns = ignored,
                                   .behaviour = behaviour};

    globs_add_typed(&listing.ignored_paths, model_directory(model), ignored);
    vec_each(command, &model->commands.all)
        add_command(&listing, command);
    path_node_each(node, &model->files) {
        if (was_read_as_input(node))
            add_read(&listing, node);
        if (may_have_lasting_change(node))
            add_change(&listing, node);
    }
    map_each(entry, &model->network.peers)
        add_peer(&listing, entry->value);
    vec_each(verdict, &model->verdicts)
        add_verdict(&listing, &(*verdict)->verdict);
    globs_cleanup(&listing.ignored_paths);
}

static char *sum_up(strings *values)
{
    struct buf text = {0};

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

char *facts_value(const fact_list *facts, bool loose)
{
    strings values = {0}; /* borrowed */

    if (!facts->count)
        return NULL;

    vec_each(fact, facts)
        for (const struct fact_value *value = (*fact)->values; value; value = value->next)
            vec_push(&values, loose && value->loose ? value->loose : value->exact);

    char *text = sum_up(&values);
    free(values.at);
    return text;
}

char *facts_value_with_names(const fact_list *facts, const struct map *names)
{
    AUTO(strings) strings values = {0};

    vec_each(fact, facts) {
        for (const struct fact_value *value = (*fact)->values; value; value = value->next) {
            AUTO(buf) struct buf found = {0};

            find_names(&found, bytes_of(value->names), names);
            vec_push(&values, xprintf("%s%s%s", value->exact, found.size ? " with" : "", buf_text(&found)));
        }
    }
    return sum_up(&values);
}

void behaviour_cleanup(struct behaviour *behaviour)
{
    for (size_t i = 0; i < CATEGORY_COUNT; i++)
        map_clear(&behaviour->facts[i], NULL);
    arena_cleanup(&behaviour->arena);
}
