/*
 * Compiled against the headers of one CPython, this compares that version's table of offsets with them. It
 * prints each entry that differs as the table should have it, so it also writes the table for a new version.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "collect/symbols/python_layout.h"

#ifdef Py_GIL_DISABLED
#define FREE_THREADED true
#else
#define FREE_THREADED false
#endif

static struct python_layout table;
static int differences;

/* Clears the entry, so that any that is left at the end is one that the headers do not have. */
static void compare(uint16_t *entry, const char *array, const char *name, size_t wanted)
{
    if (*entry != wanted) {
        printf(".%s[%s] = %zu,\n", array, name, wanted);
        differences++;
    }
    *entry = 0;
}

#define VALUE(field, value) compare(&table.at[field], "at", #field, value)
#define MEMBER(field, type, member) compare(&table.at[field], "at", #field, offsetof(type, member))
#define PUBLISHED(field, member) \
    compare(&table.published_at[field], "published_at", #field, offsetof(_Py_DebugOffsets, member))

static size_t kind_bit(void)
{
    PyASCIIObject string = {0};
    uint32_t state;

    string.state.kind = 1;
    memcpy(&state, &string.state, sizeof(state));
    return (size_t)__builtin_ctz(state);
}

static void compare_threads(void)
{
#if PY_MINOR_VERSION >= 13
    _Static_assert(offsetof(_PyRuntimeState, debug_offsets.free_threaded) == PYTHON_FREE_THREADED_AT, "");
    PUBLISHED(RUNTIME_INTERPRETERS, runtime_state.interpreters_head);
    PUBLISHED(INTERPRETER_NEXT, interpreter_state.next);
    PUBLISHED(INTERPRETER_THREADS, interpreter_state.threads_head);
    PUBLISHED(TSTATE_NEXT, thread_state.next);
    PUBLISHED(TSTATE_FRAME, thread_state.current_frame);
    PUBLISHED(TSTATE_PTHREAD, thread_state.thread_id);
    PUBLISHED(TSTATE_TID, thread_state.native_thread_id);
    MEMBER(TSTATE_FRAME, PyThreadState, current_frame);
#else
    MEMBER(RUNTIME_INTERPRETERS, _PyRuntimeState, interpreters.head);
    MEMBER(INTERPRETER_NEXT, PyInterpreterState, next);
    MEMBER(TSTATE_NEXT, PyThreadState, next);
#if PY_MINOR_VERSION >= 11
    MEMBER(INTERPRETER_THREADS, PyInterpreterState, threads.head);
    MEMBER(TSTATE_FRAME, PyThreadState, cframe);
    MEMBER(TSTATE_TID, PyThreadState, native_thread_id);
    MEMBER(CFRAME_FRAME, _PyCFrame, current_frame);
#else
    MEMBER(INTERPRETER_THREADS, PyInterpreterState, tstate_head);
    MEMBER(TSTATE_FRAME, PyThreadState, frame);
#endif
#endif
    MEMBER(TSTATE_PTHREAD, PyThreadState, thread_id);
}

static void compare_frames(void)
{
#if PY_MINOR_VERSION <= 10
    MEMBER(FRAME_PREVIOUS, PyFrameObject, f_back);
    MEMBER(FRAME_CODE, PyFrameObject, f_code);
    MEMBER(FRAME_INSTRUCTION, PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
    MEMBER(FRAME_PREVIOUS, _PyInterpreterFrame, previous);
    MEMBER(FRAME_CODE, _PyInterpreterFrame, f_code);
    MEMBER(FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr);
#else
    MEMBER(FRAME_PREVIOUS, _PyInterpreterFrame, previous);
    MEMBER(FRAME_CODE, _PyInterpreterFrame, f_executable);
    MEMBER(FRAME_INSTRUCTION, _PyInterpreterFrame, instr_ptr);
#endif

#if PY_MINOR_VERSION == 11
    MEMBER(FRAME_IS_ENTRY, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    _Static_assert(FRAME_OWNED_BY_FRAME_OBJECT + 1 == PYTHON_OWNED_BY_C, "");
    MEMBER(FRAME_OWNER, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    MEMBER(FRAME_TLBC_INDEX, _PyInterpreterFrame, tlbc_index);
    MEMBER(CODE_TLBC, PyCodeObject, co_tlbc);
#endif
}

static void compare_objects(void)
{
    MEMBER(OBJECT_TYPE, PyObject, ob_type);
    MEMBER(OBJECT_SIZE, PyVarObject, ob_size);
    MEMBER(CODE_FILE, PyCodeObject, co_filename);
    MEMBER(CODE_FIRST_LINE, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 11
    MEMBER(CODE_NAME, PyCodeObject, co_qualname);
    MEMBER(CODE_BYTECODE, PyCodeObject, co_code_adaptive);
#else
    MEMBER(CODE_NAME, PyCodeObject, co_name);
    MEMBER(CODE_BYTECODE, PyCodeObject, co_code);
#endif
#if PY_MINOR_VERSION >= 10
    MEMBER(CODE_LINE_TABLE, PyCodeObject, co_linetable);
#else
    MEMBER(CODE_LINE_TABLE, PyCodeObject, co_lnotab);
#endif
    MEMBER(BYTES_DATA, PyBytesObject, ob_sval);
    MEMBER(STRING_LENGTH, PyASCIIObject, length);
    MEMBER(STRING_STATE, PyASCIIObject, state);
    VALUE(STRING_KIND_BIT, kind_bit());
    VALUE(STRING_ASCII_DATA, sizeof(PyASCIIObject));
    VALUE(STRING_WIDE_DATA, sizeof(PyCompactUnicodeObject));
}

int main(void)
{
    const struct python_layout *known = python_layout_find(PY_MINOR_VERSION, FREE_THREADED);
    if (known)
        table = *known;

    compare_threads();
    compare_frames();
    compare_objects();
    for (int field = 0; field < PYTHON_FIELD_COUNT; field++)
        compare(&table.at[field], "at", "a field that this version lacks", 0);
    return differences != 0;
}
