/* Reads claims and their variables, and keeps their text so that a bundle can store it. */
#include "judge/claims/load.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/words.h"

/* `raw` is the text as an editor saved it, in any encoding that text_normalize() takes. */
static int append_text(struct claim_set *set, struct bytes raw, const char *origin)
{
    AUTO(buf) struct buf text = {0};
    size_t before = set->list.count;

    if (text_normalize(&text, raw) < 0)
        return fail_in("%s", origin);
    if (claims_parse(buf_text(&text), origin, &set->text.defines, &set->list) < 0)
        return -1;
    if (set->list.count == before)
        return fail("%s: there are no claims in it", origin);

    /* If the last line ends in a backslash, it must not be joined to the text that is appended next. */
    buf_printf(&set->text.text, "%s%s", text.data, ends_with(text.data, "\\\n") ? "\n" : "");
    if (set->text.text.size > CLAIMS_LIMIT)
        return fail("the claims are larger than %s", show_size(CLAIMS_LIMIT).text);
    return 0;
}

int claims_append(struct claim_set *set, const char *text, const char *origin)
{
    return append_text(set, bytes_of(text), origin);
}

int claims_load(const struct claim_options *options, const struct claim_text *bundled, struct claim_set *set)
{
    /* A bundle's variables go only with its own claims: whoever made the bundle must not choose what the
     * user's claims mean. */
    bool use_bundled = bundled && !claims_given(options);
    for (size_t i = 0; use_bundled && i < bundled->defines.count; i++)
        strings_add(&set->text.defines, bundled->defines.at[i]);
    vec_each(define, &options->defines) {
        if (words_check_define(*define) < 0)
            return -1;
        strings_add(&set->text.defines, *define);
    }

    vec_each(path, &options->files) {
        AUTO(buf) struct buf raw = {0};
        if (file_read(streq(*path, "-") ? "/dev/stdin" : *path, CLAIMS_LIMIT, &raw) < 0 ||
            append_text(set, buf_bytes(&raw), *path) < 0)
            return -1;
    }
    vec_each(line, &options->lines)
        if (claims_append(set, *line, "--claim") < 0)
            return -1;
    if (use_bundled && append_text(set, buf_bytes(&bundled->text), "the bundle's claims") < 0)
        return -1;

    if (set->list.count && !claims_count(&set->list) && !options->declarations_suffice)
        return fail("there are only %s lines; give the claims that rest on them too",
                    set->list.at[0]->kind->name);
    return 0;
}

struct claims_mark claims_mark(const struct claim_set *set)
{
    return (struct claims_mark){.count = set->list.count, .size = set->text.text.size};
}

void claims_rewind(struct claim_set *set, struct claims_mark mark)
{
    claims_truncate(&set->list, mark.count);
    set->text.text.size = mark.size;
}

void claim_set_cleanup(struct claim_set *set)
{
    claims_cleanup(&set->list);
    claim_text_cleanup(&set->text);
}
