#!/usr/bin/env bats
# The unit tests of lib/collect.
# shellcheck disable=SC2016 # single quotes keep variables for awk

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the timeline sorts events of any size, and loses none to a sink that fails" {
    "$BUILD/tests/unit/timeline"
}

@test "collectors start side by side, and one that may fork starts alone" {
    "$BUILD/tests/unit/starter"
}

@test "the types that we give libbpf have the layouts that it reads from the kernel" {
    [ -r /sys/kernel/btf/vmlinux ] || skip "the kernel has no BTF"
    "$BUILD/tests/unit/btf"
}

@test "a table of symbols finds what a linear search does" {
    "$BUILD/tests/unit/symbols"
}

@test "the kernel's functions have their names in /proc/kallsyms, and an address outside them has none" {
    needs_root
    grep -E ' [Tt] (vfs_read|do_sys_openat2|tcp_sendmsg|schedule|handle_mm_fault)$' /proc/kallsyms >listed
    mapfile -t addresses < <(cut -d' ' -f1 listed)
    [ "${#addresses[@]}" -ge 3 ]
    same "$("$BUILD/tests/unit/symbols" "${addresses[@]}" 1000)" "$(cut -d' ' -f3 listed; echo none)"
}
