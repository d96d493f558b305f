#include "judge/claims/suggest.h"

#include <inttypes.h>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "judge/claims/decide.h"
#include "judge/claims/kinds.h"

/* Past this many names in one directory, the directory is named instead. */
#define NAME_LIMIT 6
#define COMMAND_LIMIT 4

struct suggester {
    const struct model *model;
    struct buf *out;
    struct buf claim;
};

static void add_word(struct suggester *suggester, const char *word)
{
    buf_char(&suggester->claim, ' ');
    words_quote(&suggester->claim, word);
}

static void add_literal(struct buf *out, const char *text)
{
    for (const char *start = text; *text; text++) {
        if (strchr("*?[\\{", *text) || (text == start && strchr("!~", *text)))
            buf_char(out, '\\');
        buf_char(out, *text);
    }
}

static void add_path(struct suggester *suggester, const char *path, bool tree)
{
    AUTO(buf) struct buf glob = {0};
    const char *shown = path_shorten(path, model_directory(suggester->model));
    add_literal(&glob, tree && streq(shown, ".") ? "" : shown);
    buf_puts(&glob, !tree ? "" : glob.size ? "/**" : "**");
    add_word(suggester, buf_text(&glob));
}

/* Keeps the claim that has been built if it holds, and starts the next. */
static bool offer(struct suggester *suggester)
{
    const struct model *model = suggester->model;
    AUTO(claims) claims list = {0};
    AUTO(finding) struct finding finding = {.model = model, .anchor = anchor_of(model)};
    AUTO(buf) struct buf shown = {0};
    text_escape(&shown, buf_bytes(&suggester->claim));
    if (shown.size == suggester->claim.size &&
        claims_parse(buf_text(&suggester->claim), "", &(strings){0}, &list) == 0 && list.count == 1)
        decide_claim(&finding, list.at[0]);
    if (finding.result == RESULT_PASS)
        buf_printf(suggester->out, "%s\n", suggester->claim.data);
    suggester->claim.size = 0;
    return finding.result == RESULT_PASS;
}

static PRINTF(2, 3) bool offer_text(struct suggester *suggester, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&suggester->claim, format, arguments);
    va_end(arguments);
    return offer(suggester);
}

static bool lasts(const struct path_node *node)
{
    return node->change && !node->alias && path_node_change_lasts(node) != EXISTENCE_ABSENT;
}

/* A second run need not write a cache again. */
static bool is_product(const struct path_node *node)
{
    return path_node_was_written(node) && !strcasestr(node->name.path, "cache");
}

static bool is_input(const struct path_node *node)
{
    return node->read && node->original && !node->original->directory && !node->change;
}

/* Names the chosen places below `top`: a directory as a whole if it is chosen itself, or has many that are.
 */
static void add_places(struct suggester *suggester, const struct path_node *top,
                       bool (*chosen)(const struct path_node *), int depth)
{
    size_t count = 0;
    trie_each_child(child, &top->name)
        count += chosen((const struct path_node *)child);
    bool directory = top->file ? top->file->directory : top->name.first_child != NULL;
    if (chosen(top) || count > NAME_LIMIT || depth > 64) {
        add_path(suggester, top->name.path, directory || !chosen(top));
        return;
    }
    trie_each_child(child, &top->name)
        add_places(suggester, (const struct path_node *)child, chosen, depth + 1);
}

static void offer_places(struct suggester *suggester, const char *kind, const struct path_node *top,
                         bool (*chosen)(const struct path_node *))
{
    buf_puts(&suggester->claim, kind);
    if (top)
        add_places(suggester, top, chosen, 0);
    offer(suggester);
}

static void offer_copies(struct suggester *suggester)
{
    struct map sources = {0};
    size_t offered = 0;
    path_node_each(node, &suggester->model->files)
        if (node->before && node->before->file.sha256.size && node->before->file.size)
            map_put(&sources, node->before->file.sha256)->value = (void *)node;
    path_node_each(node, &suggester->model->files) {
        const struct file_fields *after =
            node->after && path_node_was_written(node) && offered < NAME_LIMIT ? &node->after->file : NULL;
        const struct path_node *same = after ? map_get(&sources, after->sha256) : NULL,
                               *source = same || !after ? same : map_get(&sources, after->decoded_sha256);
        if (!source || source == node)
            continue;
        buf_puts(&suggester->claim, same ? "identical" : "compressed");
        add_word(suggester, path_shorten(source->name.path, model_directory(suggester->model)));
        add_word(suggester, path_shorten(node->name.path, model_directory(suggester->model)));
        offered += offer(suggester);
    }
    map_clear(&sources, NULL);
}

/* The command and what it started itself; arguments that name temporary files would not hold twice. */
static void offer_commands(struct suggester *suggester)
{
    size_t offered = 0;
    vec_each(command, &suggester->model->commands.all) {
        const struct process *parent = command->process->parent;
        AUTO(buf) struct buf pattern = {0};
        bool stable =
            command->exec->exec.argv.size < 100 && !(parent && parent->parent) && offered < COMMAND_LIMIT;
        list_each(word, command->exec->exec.argv) {
            AUTO(buf) struct buf literal = {0};
            stable &= !strstr(word, "tmp");
            add_literal(&literal, pattern.size ? word : path_basename(word));
            buf_puts(&pattern, pattern.size ? " " : "");
            words_quote(&pattern, buf_text(&literal));
        }
        if (!stable || !pattern.size)
            continue;
        buf_puts(&suggester->claim, "ran");
        add_word(suggester, buf_text(&pattern));
        if (strstr(buf_text(suggester->out), buf_text(&suggester->claim)))
            suggester->claim.size = 0;
        else
            offered += offer(suggester);
    }
}

static void offer_peers(struct suggester *suggester)
{
    AUTO(strings) strings named = {0};
    buf_puts(&suggester->claim, "connects-only");
    map_each(entry, &suggester->model->network.peers) {
        const struct peer *peer = entry->value;
        struct address address = {.port = 0};
        address_parse(peer->address, &address);
        bool by_name =
            *peer->name && network_resolved(&suggester->model->network, peer->name, show_ip(address).text);
        AUTO_FREE char *word = address.port == 53                           ? xstrdup("dns")
                               : peer->own && address_is_loopback(&address) ? xstrdup("loopback")
                               : by_name ? xprintf("%s:%u", peer->name, address.port)
                                         : xstrdup(peer->address);
        if (peer->contact && !strings_contain(&named, word)) {
            strings_add(&named, word);
            add_word(suggester, word);
        }
    }
    offer(suggester);
    for (int retries = 0; named.count && retries <= 3 && !offer_text(suggester, "max-retries %d", retries);)
        retries++;
}

void claims_suggest(const struct model *model, struct buf *out)
{
    struct suggester suggester = {.model = model, .out = out};
    const struct path_node *root = files_find(&model->files, "/");
    buf_puts(out, "# These hold for the recorded run. Limits have room for a slower or busier machine.\n");
    offer_text(&suggester, "exit %" PRIu64, model->end ? model->end->end.status : 0);
    offer_text(&suggester, "no-crash");
    offer_commands(&suggester);
    offer_copies(&suggester);
    offer_places(&suggester, "wrote", root, is_product);
    offer_places(&suggester, "durable", root, is_product);
    offer_places(&suggester, "changes-only", root, lasts);
    offer_places(&suggester, "untouched", files_find(&model->files, model_directory(model)), is_input);
    offer_peers(&suggester);
    offer_text(&suggester, "no-leak");
    offer_text(&suggester, "max-memory %" PRIu64 "M",
               memory_peak_upper_bound(&model->memory) * 3 / 2 / MIB + 8);
    offer_text(&suggester, "max-time %" PRId64 "s",
               model->end ? model->end->end.duration / (SECOND / 3) + 2 : 0);
    buf_cleanup(&suggester.claim);
}
