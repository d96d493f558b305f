/* Where each version of CPython keeps what a stack trace needs, on 64-bit Linux. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is the offset of a member in a struct of CPython. One that a version lacks is left at 0. */
enum python_field {
    RUNTIME_INTERPRETERS, /* _PyRuntimeState.interpreters.head */
    INTERPRETER_NEXT,     /* PyInterpreterState */
    INTERPRETER_THREADS,
    TSTATE_NEXT,  /* PyThreadState */
    TSTATE_FRAME, /* frame or current_frame; in 3.11 and 3.12, cframe */
    TSTATE_PTHREAD,
    TSTATE_TID,
    CFRAME_FRAME,   /* _PyCFrame.current_frame */
    FRAME_PREVIOUS, /* PyFrameObject, or from 3.11 on _PyInterpreterFrame */
    FRAME_CODE,
    FRAME_INSTRUCTION, /* f_lasti, prev_instr or instr_ptr */
    FRAME_IS_ENTRY,
    FRAME_OWNER,
    FRAME_TLBC_INDEX,
    OBJECT_TYPE, /* PyObject.ob_type */
    OBJECT_SIZE, /* PyVarObject.ob_size */
    CODE_FILE,   /* PyCodeObject */
    CODE_NAME,   /* co_qualname, or before 3.11 co_name */
    CODE_FIRST_LINE,
    CODE_LINE_TABLE,
    CODE_BYTECODE, /* co_code_adaptive, or before 3.11 co_code */
    CODE_TLBC,     /* the threads' own copies of the bytecode */
    BYTES_DATA,    /* PyBytesObject.ob_sval */
    STRING_LENGTH, /* PyASCIIObject */
    STRING_STATE,
    STRING_KIND_BIT,   /* not an offset: the number of the lowest bit of state.kind */
    STRING_ASCII_DATA, /* sizeof(PyASCIIObject) */
    STRING_WIDE_DATA,  /* sizeof(PyCompactUnicodeObject) */
    PYTHON_FIELD_COUNT
};

/* The low bits of FRAME_CODE, in which 3.14 and later keep a tag. */
#define PYTHON_TAG_MASK UINT64_C(3)
/* A frame with this FRAME_OWNER or a higher one runs no code. It marks a call from C into the interpreter. */
#define PYTHON_OWNED_BY_C 3

/* The fields up to TSTATE_TID can move in a patch release, so 3.13 and later publish their offsets. */
#define PYTHON_PUBLISHED_COUNT (TSTATE_TID + 1)
/* Where _PyRuntime has _Py_DebugOffsets.free_threaded. */
#define PYTHON_FREE_THREADED_AT 16

struct python_layout {
    unsigned minor; /* the version is 3.minor */
    bool free_threaded;
    uint16_t at[PYTHON_FIELD_COUNT];
    uint16_t published_at[PYTHON_PUBLISHED_COUNT]; /* where _Py_DebugOffsets has each offset, or 0 */
};

extern const struct python_layout python_layouts[];
extern const size_t python_layout_count;

/* Returns NULL for an unknown version. */
const struct python_layout *python_layout_find(unsigned minor, bool free_threaded);

/* From 3.11 on, frames are not objects, and a code object holds its bytecode. */
static inline bool python_has_inline_frames(const struct python_layout *layout)
{
    return layout->minor >= 11;
}

/* Whether TSTATE_FRAME points to a _PyCFrame, which is on the native stack. */
static inline bool python_has_cframe(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}
