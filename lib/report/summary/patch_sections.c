#include "report/summary/patch_sections.h"

#include "base/text.h"
#include "evidence/pack/patch_text.h"
#include "report/summary/html.h"

#define MARKDOWN_INDENT "    "
#define EXPANDED_PATCHES 5

/* Only a page with diffs needs this. */
static const char style[] = "<style>.patch { margin: 4px 0 10px; background: var(--page); tab-size: 4; }\n"
                            ".patch > * { padding: 0 6px; text-decoration: none; }\n"
                            ".patch ins { color: var(--pass); background: #2ea04322; }\n"
                            ".patch del { color: var(--fail); background: #f8514922; }\n"
                            ".patch i { color: var(--soft); }</style>\n";

/* Appends, for example, ": changed, +3 -1". */
static void add_figures(struct buf *out, const struct patch_fields *patch)
{
    buf_printf(out, ": %s", patch->category);
    if (patch->text.size)
        buf_printf(out, ", +%s -%s", show_count(patch->added).text, show_count(patch->removed).text);
}

static void add_patch(struct buf *out, const struct patch_fields *patch, const char *indent, bool colour)
{
    text_word(out, patch->name);
    add_figures(out, patch);
    buf_char(out, '\n');
    patch_text(out, patch, indent, colour ? PATCH_COLOURED : PATCH_PLAIN);
}

static void add_left_out(struct buf *out, const struct report_data *report, const char *before,
                         const char *after)
{
    if (report->patches_left_out)
        buf_printf(out, "%s... and %s more file%s%s\n", before, show_count(report->patches_left_out).text,
                   plural(report->patches_left_out), after);
}

void patches_as_section(struct buf *out, const struct report_data *report, int indent, bool colour)
{
    AUTO_FREE char *spaces = xprintf("%*s", indent, "");
    const char *title = "Diffs";
    bool is_cut = report->patches_left_out;

    /* A screen has no room for the files that cannot be shown. */
    vec_each(event, &report->patches) {
        if (!(*event)->patch.text.size)
            continue;

        buf_printf(out, colour ? "\033[1m%-*s\033[0m" : "%-*s", indent, title);
        add_patch(out, &(*event)->patch, spaces, colour);
        is_cut |= (*event)->patch.more != 0;
        title = "";
    }
    if (is_cut && !*title)
        buf_printf(out, "%sks-report --diffs shows more.\n", spaces);
}

static void add_patches(struct buf *out, const struct report_data *report, const char *indent, bool colour)
{
    vec_each(event, &report->patches) {
        buf_printf(out, "%s%s", event == report->patches.at ? "" : "\n", indent);
        add_patch(out, &(*event)->patch, indent, colour);
    }
    add_left_out(out, report, indent, "");
}

void patches_as_listing(struct buf *out, const struct report_data *report, bool colour)
{
    add_patches(out, report, "", colour);
}

void patches_as_markdown(struct buf *out, const struct report_data *report)
{
    if (!report->patches.count)
        return;

    buf_puts(out, "\n### Diffs\n\n");
    add_patches(out, report, MARKDOWN_INDENT, false);
}

void patches_as_html(struct buf *out, const struct report_data *report)
{
    if (!report->patches.count)
        return;

    buf_puts(out, style);
    html_section(out, "diffs", "Diffs", "the text files that the run changed, before and after");
    for (size_t i = 0; i < report->patches.count; i++) {
        const struct patch_fields *patch = &report->patches.at[i]->patch;

        buf_printf(out, "<details%s><summary>", i < EXPANDED_PATCHES ? " open" : "");
        html_element(out, "<code>", patch->name, "</code><span class=\"soft\">");
        add_figures(out, patch);
        buf_puts(out, "</span></summary><pre class=\"lines patch scroll\">");
        patch_text(out, patch, "", PATCH_HTML);
        buf_puts(out, "</pre></details>\n");
    }
    add_left_out(out, report, "<p class=\"soft\">", "</p>");
    buf_puts(out, "</section>\n");
}
