/*
 * The flame graph of the HTML report, drawn from the top down. Its first level is the command, and each level
 * below that is a function. The stacks are sorted, so those that share their next frame are adjacent. Each
 * such group becomes one box, and the rest of its stacks is drawn below that box.
 */
#include "report/summary/html.h"

#include <inttypes.h>

#include "base/text.h"

#define ROW_HEIGHT 18 /* in pixels */
#define DEPTH_LIMIT 80
/* These two are fractions of the whole width. */
#define NARROWEST_SHOWN_BOX 0.002
#define NARROWEST_BOX 0.0001
/* The boxes between those two widths are hidden until flame.js zooms in. */
#define HIDDEN_BOX_LIMIT 20000

#define NAME_LIMIT 200
#define TOOLTIP_LIBRARY_LIMIT 60

struct flame_stack {
    const char *next, *end; /* the frames that are not yet drawn, as in a key of `samples->stacks` */
    uint64_t count;
};

struct flame_graph {
    struct buf boxes;
    double total;  /* the number of samples */
    size_t height; /* in levels */
    size_t hidden_boxes;
};

/* Positions and widths are counted in samples. */
struct flame_box {
    const char *frame;
    size_t depth;
    uint64_t left, width;
};

static int by_frames(const void *left, const void *right)
{
    const struct flame_stack *a = left, *b = right;
    ptrdiff_t a_size = a->end - a->next, b_size = b->end - b->next;

    return memcmp(a->next, b->next, (size_t)MIN(a_size, b_size)) ?: COMPARE(a_size, b_size);
}

/* The frame at depth 0 is one string, the command. Any other is two: the function and its library. */
static size_t frame_size(const char *frame, size_t depth)
{
    size_t name_size = strlen(frame) + 1;

    return depth ? name_size + strlen(frame + name_size) + 1 : name_size;
}

static bool next_frame_is(const struct flame_stack *stack, const char *frame, size_t size)
{
    return (size_t)(stack->end - stack->next) >= size && memcmp(stack->next, frame, size) == 0;
}

static bool is_hidden(const struct flame_graph *graph, const struct flame_box *box)
{
    return (double)box->width < NARROWEST_SHOWN_BOX * graph->total;
}

static bool has_room(const struct flame_graph *graph, const struct flame_box *box)
{
    if (box->depth >= DEPTH_LIMIT || (double)box->width < NARROWEST_BOX * graph->total)
        return false;
    return !is_hidden(graph, box) || graph->hidden_boxes < HIDDEN_BOX_LIMIT;
}

static void add_box(struct flame_graph *graph, const struct flame_box *box)
{
    struct buf *out = &graph->boxes;
    const char *name = box->frame;
    const char *library = box->depth ? name + strlen(name) + 1 : "process";
    double percent = 100 * (double)box->width / graph->total;

    buf_printf(out, "<div data-box=\"%zu %" PRIu64 " %" PRIu64 "\"", box->depth, box->left, box->width);
    if (is_hidden(graph, box)) {
        buf_puts(out, " hidden");
        graph->hidden_boxes++;
    }
    if (!box->depth)
        buf_puts(out, " class=\"command\"");
    else if (streq(library, "[kernel]"))
        buf_puts(out, " class=\"kernel\"");
    buf_printf(out, " style=\"left:%.2f%%;width:%.2f%%;top:%zupx\" title=\"%.1f%% ",
               100 * (double)box->left / graph->total, percent, box->depth * ROW_HEIGHT, percent);
    html_text(out, bytes_of(name), NAME_LIMIT);
    buf_puts(out, ", ");
    html_text(out, bytes_of(library), TOOLTIP_LIBRARY_LIMIT);
    buf_puts(out, "\">");

    html_text(out, bytes_of(name), NAME_LIMIT);
    buf_puts(out, "</div>\n");

    graph->height = MAX(graph->height, box->depth + 1);
}

static void add_level(struct flame_graph *graph, struct flame_stack *stack, struct flame_stack *end,
                      size_t depth, uint64_t left)
{
    while (stack < end) {
        /* The samples of a stack that has ended are its last function's own, and leave a gap below it. */
        if (stack->next >= stack->end) {
            left += stack->count;
            stack++;
            continue;
        }

        struct flame_stack *group = stack;
        struct flame_box box = {.frame = stack->next, .depth = depth, .left = left};
        size_t size = frame_size(box.frame, depth);
        do {
            box.width += stack->count;
            stack->next += size;
            stack++;
        } while (stack < end && next_frame_is(stack, box.frame, size));

        if (has_room(graph, &box)) {
            add_box(graph, &box);
            add_level(graph, group, stack, depth + 1, left);
        }
        left += box.width;
    }
}

void html_flame(struct buf *out, const struct samples *samples)
{
    struct flame_graph graph = {.total = (double)samples->count};
    VEC(struct flame_stack) stacks = {0};

    map_each(entry, &samples->stacks) {
        const uint64_t *count = entry->value;

        vec_push(&stacks,
                 (struct flame_stack){.next = entry->key, .end = entry->key + entry->size, .count = *count});
    }
    if (!stacks.count)
        return;

    vec_sort(&stacks, by_frames);
    add_level(&graph, stacks.at, stacks.at + stacks.count, 0, 0);

    AUTO_FREE char *note = xprintf("%s sample%s; callers are above, and the kernel is blue",
                                   show_count(samples->count).text, plural(samples->count));
    html_section(out, "cpu", "CPU", note);
    vec_each(unnamed, &samples->notes) {
        AUTO_FREE char *text = samples_note_text(*unnamed);

        html_element(out, "<p class=\"soft\">", text, "</p>");
    }
    buf_printf(out,
               "<div class=\"scroll\"><div class=\"flame\" data-samples=\"%" PRIu64
               "\" style=\"height:%zupx\">\n",
               samples->count, graph.height * ROW_HEIGHT);
    buf_printf(out, "%s</div></div></section>\n", buf_text(&graph.boxes));

    buf_cleanup(&graph.boxes);
    free(stacks.at);
}
