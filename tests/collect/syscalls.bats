#!/usr/bin/env bats
# The table of system calls.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the table of system calls agrees with the build's headers, and is sorted" {
    table=$ROOT/lib/collect/probe/syscalls.def
    column=$([ "$(uname -m)" = x86_64 ] && echo 2 || echo 4)
    sed -n 's/^SYSCALL(\(.*\))$/\1/p' "$table" | tr -d , >rows
    sort -c -k1,1 rows
    cc -E -dM -include asm/unistd.h -xc /dev/null | sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$/\1 \2/p' |
        awk '$1 != "syscalls" && $1 != "arch_specific_syscall" && $2 <= 471' | sort >headers
    [ "$(wc -l <headers)" -gt 250 ]
    same "$(awk -v column="$column" '{ print $1, $column }' rows | sort | comm -13 - headers)" ''
    diff <(awk '$5 == "RECORDED" { print $1 }' rows) \
        <(grep -oE '(\{|[A-Z]\()"[a-z0-9_]+"' "$ROOT/lib/collect/record/tracker/syscalls.c" | cut -d'"' -f2 | sort -u | comm -12 - <(cut -d' ' -f1 rows) |
            grep -vxE 'sync_file_range|madvise|epoll_ctl|epoll_wait|shutdown|f?getxattr|socket|waitid|futex_wa.*|listen|pipe')
}
