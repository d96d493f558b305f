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

/* `index` is a native number, or any other index of a rule (bpf/syscall_rules.h). NULL if it is not known. */
const char *syscall_name(unsigned index);
/* By its name on any architecture. */
enum syscall_class syscall_class_of(const char *name);
