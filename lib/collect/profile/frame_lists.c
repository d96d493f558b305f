/* ks-events(5) describes the lists. */
#include "collect/profile/frame_lists.h"

#include <inttypes.h>

#include "base/path.h"

void frame_lists_add_native(struct frame_lists *lists, const char *function, const char *library)
{
    buf_item(&lists->stack, function);
    buf_item(&lists->libraries, library);
    buf_item(&lists->lines, "");
    buf_item(&lists->addresses, "");
}

/* The file's name, with its directory if that is what tells it from others. */
static const char *short_name(const char *path)
{
    const char *name = path_basename(path);
    if (!starts_with(name, "__") && !starts_with(name, "index."))
        return *name ? name : "?";

    const char *directory = name > path ? memrchr(path, '/', (size_t)(name - path) - 1) : NULL;
    return directory ? directory + 1 : path;
}

void frame_lists_add(struct frame_lists *lists, const struct frame *frame)
{
    bool is_unnamed = frame->is_generated && streq(frame->function, UNKNOWN_FUNCTION);

    if (!frame->script && !frame->is_generated) {
        frame_lists_add_native(lists, frame->function,
                               frame->binary ? path_basename(binary_path(frame->binary)) : UNKNOWN_FUNCTION);
        return;
    }

    buf_item(&lists->stack, frame->function);
    if (is_unnamed) {
        buf_item(&lists->libraries, UNKNOWN_FUNCTION);
        buf_printf(&lists->addresses, "%" PRIx64, frame->address);
        lists->has_addresses = true;
    } else {
        buf_item(&lists->libraries, frame->script ? short_name(frame->script) : "[jit]");
        buf_decimal(&lists->lines, frame->script_line);
        lists->has_lines = true;
    }
    buf_char(&lists->lines, '\0');
    buf_char(&lists->addresses, '\0');
}

void frame_lists_clear(struct frame_lists *lists)
{
    lists->stack.size = 0;
    lists->libraries.size = 0;
    lists->lines.size = 0;
    lists->addresses.size = 0;
    lists->has_lines = false;
    lists->has_addresses = false;
}

void frame_lists_cleanup(struct frame_lists *lists)
{
    buf_cleanup(&lists->stack);
    buf_cleanup(&lists->libraries);
    buf_cleanup(&lists->lines);
    buf_cleanup(&lists->addresses);
}
