#include "report/redact/kept_pack.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/pack/contents.h"

#define LISTED_PLACE_LIMIT 20

struct pack_search {
    const struct pack *pack;
    struct secrets *secrets;
    struct buf window; /* the end of the previous piece, in which a secret may begin, and then a new one */
    const char **blob_kinds; /* the kind of the first secret in each blob, or NULL */
    size_t place_count;
    struct buf places;
};

int kept_pack_take(struct kept_pack *kept, const struct member *member, struct source *contents,
                   struct output *output)
{
    AUTO_CLOSE int copy = file_large_scratch();
    if (copy < 0)
        return -1;
    for (struct bytes piece; source_next_piece(contents, &piece);)
        if (fd_write(copy, piece.data, piece.size) < 0)
            return fail_errno("cannot set %s aside", member->name);

    AUTO(source) struct source *for_output = source_of_file(copy);
    if (!for_output || output_attach(output, member->name, for_output) < 0)
        return -1;

    AUTO(source) struct source *for_search = source_of_file(copy);
    kept->pack = kept->pack ?: pack_new(true);
    return for_search ? pack_take_member(kept->pack, member, for_search) : -1;
}

void kept_pack_learn(const struct kept_pack *kept, struct secrets *secrets)
{
    if (kept->pack && kept->pack->start)
        list_each(variable, kept->pack->start->pack.environment)
            secrets_learn_environment(secrets, (char *[]){(char *)variable, NULL});
}

/* `kind` is that of the secret in the place, or NULL if it has none. A name may itself hold a secret. */
static void add_place(struct pack_search *search, const char *kind, const char *prefix, struct bytes name)
{
    AUTO(buf) struct buf clean = {0};
    if (!kind || search->place_count++ >= LISTED_PLACE_LIMIT)
        return;

    secrets_scrub(search->secrets, &clean, name, /* more: */ false);
    buf_printf(&search->places, "  a %s in %s", kind, prefix);
    text_escape(&search->places, buf_bytes(&clean));
    buf_char(&search->places, '\n');
}

static const char *search_piece(struct pack_search *search, bool is_first, struct bytes piece)
{
    size_t kept = is_first ? 0 : MIN(search->window.size, (size_t)SECRET_SIZE_LIMIT);

    if (search->window.size)
        buf_drop(&search->window, search->window.size - kept);
    buf_add(&search->window, piece.data, piece.size);
    return secrets_find(search->secrets, buf_bytes(&search->window));
}

static int search_blob(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    struct pack_search *search = context;

    if (!search->blob_kinds[blob->index])
        search->blob_kinds[blob->index] = search_piece(search, offset == 0, piece);
    return 0;
}

static void search_files(struct pack_search *search, const struct map *files, const char *prefix)
{
    map_each(entry, files) {
        const struct pack_file *file = entry->value;
        struct bytes name = bytes_of(path_shorten(entry->key, search->pack->start->pack.directory));

        add_place(search, file->blob ? search->blob_kinds[file->blob->index] : NULL, prefix, name);
        add_place(search, secrets_find(search->secrets, bytes_of(entry->key)), "the path ", name);
        add_place(search, secrets_find(search->secrets, bytes_of(file->fields->target)), "the link ", name);
    }
}

static int search_input(struct pack_search *search)
{
    const struct pack *pack = search->pack;
    AUTO(source) struct source *input =
        pack->input >= 0 ? source_of_file(pack->input) : source_of_bytes(pack->start->pack.typed);
    const char *kind = NULL;
    if (!input)
        return -1;

    search->window.size = 0;
    for (struct bytes piece; !kind && source_next_piece(input, &piece);)
        kind = search_piece(search, false, piece);
    add_place(search, kind, "", bytes_of("standard input"));
    return input->problem ? fail("%s", input->problem) : 0;
}

static int search_pack(struct pack_search *search)
{
    const struct pack *pack = search->pack;
    if (pack_check(pack) < 0)
        return -1;

    add_place(search, secrets_find(search->secrets, pack->start->pack.argv), "", bytes_of("the arguments"));
    list_each(variable, pack->start->pack.environment)
        add_place(search, secrets_find(search->secrets, bytes_of(variable)), "the variable ",
                  (struct bytes){variable, strcspn(variable, "=")});

    search->blob_kinds = xcalloc(pack->blobs.entries.count + 1, sizeof(*search->blob_kinds));
    if (search_input(search) < 0 || pack_read_contents(pack, NULL, search_blob, search) < 0)
        return -1;
    search_files(search, &pack->files, "the file ");
    search_files(search, &pack->results, "the result ");
    return 0;
}

static void pack_search_cleanup(struct pack_search *search)
{
    buf_cleanup(&search->window);
    buf_cleanup(&search->places);
    free(search->blob_kinds);
}

void kept_pack_warn(const struct kept_pack *kept, struct secrets *secrets, struct buf *out)
{
    AUTO(pack_search) struct pack_search search = {.pack = kept->pack, .secrets = secrets};
    if (!kept->pack)
        return;

    buf_puts(out,
             "WARNING: the pack is NOT redacted. It has the run's files, arguments, environment and input\n"
             "as they were; ks-cat --files lists them.\n");
    int result = search_pack(&search);

    if (search.place_count)
        buf_printf(out, "Secrets that are still in it:\n%s", buf_text(&search.places));
    if (search.place_count > LISTED_PLACE_LIMIT)
        buf_printf(out, "  and %s more\n", show_count(search.place_count - LISTED_PLACE_LIMIT).text);

    if (result < 0) {
        buf_puts(out, "It could not be searched for secrets: ");
        text_escape(out, bytes_of(error_message()));
        buf_char(out, '\n');
    } else if (!search.place_count) {
        buf_puts(out, "It has none of the secrets that were found elsewhere, but it may have others.\n");
    }
}

void kept_pack_cleanup(struct kept_pack *kept)
{
    pack_free(kept->pack);
}
