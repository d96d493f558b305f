#include "judge/diff/behaviour.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"

#define SEPARATORS "/=,:; \t\n'\"@"
#define RANDOM_PART 6

struct speller {
    const struct model *model;
    const strings *patterns;
    globs ignored;
    struct map temporary; /* names that are not expected to be the same twice */
};

static bool looks_made_up(const struct path_node *node)
{
    const char *name = path_basename(node->name.path),
               *mark = strcasestr(name, "tmp") ?: strcasestr(name, "temp");
    size_t longest = 0, run = 0;
    for (const char *at = mark ? mark + 3 : name; *at; at++) {
        run = isalnum((uint8_t)*at) || *at == '_' ? run + 1 : 0;
        longest = MAX(longest, run);
    }
    const char *parent = path_node_parent(node) ? path_node_parent(node)->name.path : "";
    return node->file->exclusive && longest >= RANDOM_PART &&
           (mark || streq(parent, "/tmp") || streq(parent, "/var/tmp"));
}

static bool is_temporary(const struct path_node *node)
{
    return node->change && !node->alias && node->at_start == EXISTENCE_ABSENT &&
           (!node->file || looks_made_up(node));
}

/* A name that something lasting has too, such as one built in a scratch directory and moved out, is kept. */
static void find_temporary_names(struct speller *speller)
{
    path_node_each(node, &speller->model->files)
        if (is_temporary(node) && strlen(path_basename(node->name.path)) >= RANDOM_PART)
            map_put(&speller->temporary, bytes_of(path_basename(node->name.path)))->value = speller;
    path_node_each(node, &speller->model->files)
        if (speller->temporary.entries.count && (node->file || node->original) && !is_temporary(node))
            map_remove(&speller->temporary, bytes_of(path_basename(node->name.path)));
}

static bool is_own_pid(const struct speller *speller, struct bytes word)
{
    uint32_t pid = (uint32_t)strtoul(word.data, NULL, 10);
    return word.size && strspn(word.data, "0123456789") == word.size &&
           map_get(&speller->model->commands.by_pid, KEY(pid));
}

static void spell(const struct speller *speller, struct buf *out, const char *text, bool takes_pids)
{
    const char *directory = model_directory(speller->model);
    size_t length = strlen(directory);
    for (const char *at = text; *at;) {
        struct bytes word = {at, strcspn(at, SEPARATORS)};
        bool after_proc = at - text >= 6 && (starts_with(at - 6, "/proc/") || starts_with(at - 6, "/task/"));
        if (length > 1 && strncmp(at, directory, length) == 0 && strchr(SEPARATORS, at[length])) {
            buf_char(out, '.');
            word.size = length;
        } else if (!word.size) {
            buf_char(out, *at);
            word.size = 1;
        } else if (map_get(&speller->temporary, word)) {
            buf_puts(out, "<temporary>");
        } else if ((after_proc && isdigit((uint8_t)*at)) || (takes_pids && is_own_pid(speller, word))) {
            buf_puts(out, "<pid>");
        } else {
            buf_add(out, word.data, word.size);
        }
        at += word.size;
    }
}

static bool is_ignored_text(const struct speller *speller, const char *text)
{
    vec_each(pattern, speller->patterns)
        if (glob_match_word(*pattern, text))
            return true;
    return false;
}

static void add_fact(struct map *facts, const char *name, const char *value)
{
    strings_add(map_make(facts, bytes_of(name), sizeof(strings)), value);
}

static void add_command(const struct speller *speller, struct map *facts, const struct command *command)
{
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf ending = {0};
    const char *program = path_basename(command->exec->exec.path);
    list_each(word, command->exec->exec.argv) {
        AUTO(buf) struct buf spelled = {0};
        spell(speller, &spelled, word, streq(program, "kill") || streq(program, "ps"));
        buf_printf(&name, strpbrk(buf_text(&spelled), " \t\n") || !spelled.size ? "%s'%s'" : "%s%s",
                   name.size ? " " : "", spelled.data);
    }
    const struct event *exit = command->process->exit;
    if (exit && exit->exit.signal)
        buf_printf(&ending, "killed by %s", show_signal(exit->exit.signal).text);
    else if (exit)
        buf_printf(&ending, "exit %" PRIu64, exit->exit.status);
    if (!is_ignored_text(speller, buf_text(&name)) && !is_ignored_text(speller, program) &&
        !globs_match(&speller->ignored, command->exec->exec.path))
        add_fact(facts, name.data, exit ? buf_text(&ending) : "still running");
}

static void describe_change(const struct speller *speller, struct buf *out, const struct path_node *node)
{
    const struct file_fields *after = node->after ? &node->after->file : NULL;
    if (!node->file || (after && file_kind_of(after->kind) == FILE_KIND_MISSING)) {
        buf_puts(out, "removed");
    } else if (!after ||
               (file_kind_of(after->kind) == FILE_KIND_FILE && (!after->sha256.size || after->masked.size))) {
        buf_puts(out, node->file->directory ? "directory" : UNHASHED);
        if (after || !node->file->directory)
            buf_printf(out, " (%s bytes)", show_count(after ? after->size : node->file->bytes).text);
    } else if (file_kind_of(after->kind) == FILE_KIND_FILE) {
        buf_printf(out, "%s bytes, mode %04" PRIo64 ", sha256 ", show_count(after->size).text, after->mode);
        buf_hex(out, after->sha256);
    } else {
        buf_printf(out, "%s, mode %04" PRIo64 "%s", after->kind, after->mode, *after->target ? ", to " : "");
        spell(speller, out, after->target, false);
    }
}

static void add_place(const struct speller *speller, struct behaviour *behaviour,
                      const struct path_node *node)
{
    bool mapped = node->possible_change && node->file,
         changed =
             (node->change && !node->alias && path_node_change_lasts(node) != EXISTENCE_ABSENT) || mapped;
    bool read = node->read && node->original && !node->original->directory &&
                !(node->read->type == EVENT_OPEN && node->read->open.inherited && !node->bytes_read);
    AUTO(buf) struct buf name = {0};
    AUTO(buf) struct buf value = {0};
    if ((!changed && !read) || globs_match(&speller->ignored, node->name.path))
        return;
    spell(speller, &name, node->name.path, false);
    const char *shown = buf_text(&name) + (starts_with(buf_text(&name), "./") ? 2 : 0);
    if (read && !map_get(&behaviour->facts[CATEGORY_READ], bytes_of(shown)))
        add_fact(&behaviour->facts[CATEGORY_READ], shown, "read");
    if (changed) {
        describe_change(speller, &value, node);
        add_fact(&behaviour->facts[CATEGORY_CHANGE], shown, buf_text(&value));
    }
}

/* A named host may answer from any of its addresses, and the run's own listeners get any port. */
static void add_peer(const struct speller *speller, struct map *facts, const struct peer *peer)
{
    AUTO(buf) struct buf name = {0};
    struct address address;
    if (peer->own)
        buf_puts(&name, "a listener of its own");
    else if (*peer->name && address_parse(peer->address, &address))
        buf_printf(&name, "%s:%u", peer->name, address.port);
    else
        spell(speller, &name, peer->address, false);
    if (peer->contact && !is_ignored_text(speller, buf_text(&name)) &&
        !is_ignored_text(speller, peer->address) && !map_get(facts, buf_bytes(&name)))
        add_fact(facts, name.data, "contacted");
}

void behaviour_of(const struct model *model, const strings *ignored, struct behaviour *behaviour)
{
    struct speller speller = {.model = model, .patterns = ignored};
    globs_add_typed(&speller.ignored, model_directory(model), ignored);
    find_temporary_names(&speller);
    vec_each(command, &model->commands.all)
        add_command(&speller, &behaviour->facts[CATEGORY_COMMAND], command);
    path_node_each(node, &model->files)
        add_place(&speller, behaviour, node);
    map_each(entry, &model->network.peers)
        add_peer(&speller, &behaviour->facts[CATEGORY_PEER], entry->value);
    vec_each(verdict, &model->verdicts) {
        AUTO(buf) struct buf name = {0};
        spell(&speller, &name, (*verdict)->verdict.claim, false);
        add_fact(&behaviour->facts[CATEGORY_VERDICT], buf_text(&name), (*verdict)->verdict.result);
    }
    globs_cleanup(&speller.ignored);
    map_clear(&speller.temporary, NULL);
}

char *behaviour_value(const struct behaviour *behaviour, enum category category, const char *name)
{
    strings *values = map_get(&behaviour->facts[category], bytes_of(name));
    struct buf text = {0};
    if (!values)
        return NULL;
    strings_sort(values);
    for (size_t i = 0, same; i < values->count; i += same) {
        for (same = 1; i + same < values->count && streq(values->at[i], values->at[i + same]);)
            same++;
        buf_printf(&text, "%s%s", i ? ", " : "", values->at[i]);
        if (same > 1)
            buf_printf(&text, " (%zu times)", same);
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
