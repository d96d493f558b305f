/* The names of system calls, from the build's kernel headers. */
#pragma once

/* By number or, past the native ones, by the recorder's index of rules. NULL if it is not known. */
const char *syscall_name(unsigned index);
