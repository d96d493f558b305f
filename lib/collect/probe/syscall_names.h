/* The names and classes of system calls, from syscalls.def. */
#pragma once

/* syscalls.def explains these. */
enum syscall_class {
    SYSCALL_UNLISTED,
    SYSCALL_HARMLESS,
    SYSCALL_RECORDED,
    SYSCALL_INFERRED,
    SYSCALL_BLIND,
};

/* By number or, past the native ones, by the recorder's index of rules. NULL if it is not known. */
const char *syscall_name(unsigned index);
/* By its name on any architecture. */
enum syscall_class syscall_class_of(const char *name);
