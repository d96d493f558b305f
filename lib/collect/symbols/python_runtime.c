/* Everything here comes from symbols that CPython exports, so a stripped file will do. */
#include "collect/symbols/python_runtime.h"

#include <stdio.h>

#include "base/path.h"

#define EVAL_FUNCTION "_PyEval_EvalFrameDefault"
#define DEBUG_OFFSETS_COOKIE "xdebugpy"
#define FIRST_WITH_DEBUG_OFFSETS 13

/* The bytes of PY_VERSION_HEX, least significant first. */
struct version {
    uint8_t release, micro, minor, major;
};

bool python_is_eval_frame(const struct frame *frame)
{
    /* The compiler moves rare paths to a function with a suffix such as .cold. */
    return frame->binary && starts_with(frame->function, EVAL_FUNCTION);
}

/* Py_Version came with 3.11. The two versions before it are known by a function that each added. */
static struct version read_version(struct binary *binary)
{
    struct version version = {.major = 3};
    uint64_t address = binary_lookup(binary, "Py_Version");

    if (address)
        binary_read(binary, address, &version, sizeof(version));
    else if (binary_lookup(binary, "PyIter_Send"))
        version.minor = 10;
    else if (binary_lookup(binary, "PyFrame_GetCode"))
        version.minor = 9;
    return version;
}

static uint64_t read_word(struct binary *binary, uint64_t address)
{
    uint64_t word = 0;
    binary_read(binary, address, &word, sizeof(word));
    return word;
}

/* `state` is the ELF address of _PyRuntime, which begins with _Py_DebugOffsets. */
static bool apply_published_offsets(struct python_runtime *runtime, uint64_t state)
{
    uint64_t cookie = read_word(runtime->binary, state);
    if (memcmp(&cookie, DEBUG_OFFSETS_COOKIE, sizeof(cookie)) != 0)
        return false;

    for (int field = 0; field < PYTHON_PUBLISHED_COUNT; field++) {
        uint64_t offset = read_word(runtime->binary, state + runtime->layout.published_at[field]);
        if (offset > UINT16_MAX)
            return false;
        runtime->layout.at[field] = (uint16_t)offset;
    }
    return true;
}

static void choose_layout(struct python_runtime *runtime, uint64_t state)
{
    struct version version = read_version(runtime->binary);
    bool publishes = version.minor >= FIRST_WITH_DEBUG_OFFSETS;
    bool free_threaded = publishes && read_word(runtime->binary, state + PYTHON_FREE_THREADED_AT) == 1;
    const struct python_layout *layout =
        version.major == 3 && state ? python_layout_find(version.minor, free_threaded) : NULL;

    if (layout)
        runtime->layout = *layout;
    if (layout && (!publishes || apply_published_offsets(runtime, state)))
        return;

    if (version.minor)
        snprintf(runtime->problem, sizeof(runtime->problem),
                 "the frames of %sPython %u.%u cannot be read: that version is unknown",
                 free_threaded ? "free-threaded " : "", version.major, version.minor);
    else
        snprintf(runtime->problem, sizeof(runtime->problem),
                 "the frames of a Python older than 3.9 cannot be read");
}

/* What the loader added to the ELF addresses. A region's ends may lie outside its segment; its middle does
 * not. */
static bool find_bias(const struct region *region, uint64_t *bias)
{
    uint64_t middle = (region->end - region->start) / 2;
    uint64_t address;
    if (!binary_address(region->binary, region->offset + middle, &address))
        return false;

    *bias = region->start + middle - address;
    return true;
}

static bool try_region(struct python_runtime *runtime, const struct region *region)
{
    struct binary *binary = region->binary;
    uint64_t bias;
    if (!binary_lookup(binary, EVAL_FUNCTION) || !find_bias(region, &bias))
        return false;

    uint64_t state = binary_lookup(binary, "_PyRuntime");
    *runtime = (struct python_runtime){
        .binary = binary,
        .state = state + bias,
        .code_type = binary_lookup(binary, "PyCode_Type") + bias,
        .frame_type = binary_lookup(binary, "PyFrame_Type") + bias,
    };
    choose_layout(runtime, state);
    return true;
}

static bool is_named_like_python(const struct binary *binary)
{
    const char *name = path_basename(binary_path(binary));
    return starts_with(name, "python") || starts_with(name, "libpython");
}

bool python_runtime_find(struct python_runtime *runtime, const regions *map, const struct frame *frames,
                         size_t count)
{
    const struct binary *running = NULL;
    for (size_t i = 0; i < count && !running; i++)
        if (python_is_eval_frame(&frames[i]))
            running = frames[i].binary;

    vec_each(region, map) {
        if (!region->binary)
            continue;
        bool is_candidate = running ? region->binary == running : is_named_like_python(region->binary);
        if (is_candidate && try_region(runtime, region))
            return true;
    }
    return false;
}
