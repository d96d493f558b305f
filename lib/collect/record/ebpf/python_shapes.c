/* A shape is the part of a struct python_layout that leads from one object to the next. */
#include "collect/record/ebpf/python_shapes.h"

#include "collect/symbols/python_layout.h"
#include "collect/symbols/remote.h"

_Static_assert(MEMORY_BLOCK_SIZE == REMOTE_BLOCK_SIZE, "the program sends whole blocks of a struct remote");

__u32 python_shapes_fill(struct python_shape *shapes)
{
    size_t count = MIN(python_layout_count, MAX_PYTHON_SHAPES);

    for (size_t i = 0; i < count; i++) {
        const struct python_layout *layout = &python_layouts[python_layout_count - 1 - i];
        const uint16_t *at = layout->at;

        shapes[i] = (struct python_shape){
            .tstate_pthread = at[TSTATE_PTHREAD],
            .tstate_frame = at[TSTATE_FRAME],
            .has_cframe = python_has_cframe(layout),
            .cframe_frame = at[CFRAME_FRAME],
            .frame_previous = at[FRAME_PREVIOUS],
            .frame_code = at[FRAME_CODE],
            .tag_mask = PYTHON_TAG_MASK,
            .object_type = at[OBJECT_TYPE],
            .object_size = at[OBJECT_SIZE],
            .code_name = at[CODE_NAME],
            .code_file = at[CODE_FILE],
            .code_line_table = at[CODE_LINE_TABLE],
            .code_tlbc = at[CODE_TLBC],
        };
    }
    return (__u32)count;
}
