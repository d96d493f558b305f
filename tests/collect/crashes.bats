#!/usr/bin/env bats
# Crashes: the events that describe them, and the cores that --core keeps.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

crash_summary() {
    query "$BUNDLE" '.[] | select(.type == "crash") | "\(.signal) \(.address) \(.stack | join(" "))"'
}

@test "a crash anywhere in the tree has its signal, address, build id and stack" {
    needs_root
    expect_run 'fail no-crash' 'pass exit 0' -- sh -c "$WORKLOADS/crash null; true"
    contains "$(crash_summary)" 'SIGSEGV 0x42 inner middle main '
    same "$(query "$BUNDLE" '.[] | select(.type == "crash").build_id')" "$(readelf -n "$WORKLOADS/crash" | awk '/Build ID/ { print $3 }')"
    location=$(query "$BUNDLE" '.[] | select(.type == "crash").locations[0]')
    same "$(addr2line -f -e "$WORKLOADS/crash" "${location#*+}" | head -n 1)" inner
}

@test "an abort, a crash in a thread, a stack overflow and a crash with a handler each have their stack" {
    needs_root
    for case in 'abort| abort main' 'thread|0x42 inner middle' 'overflow|recurse recurse recurse' 'handled|inner middle main'; do
        expect_run 'fail no-crash' -- "$WORKLOADS/crash" "${case%|*}"
        contains "$(crash_summary)" "${case#*|}"
    done
}

@test "a fault that the program survives, SIGTERM and a failing status are no crashes" {
    needs_root
    expect_run 'pass no-crash' -- sh -c "$WORKLOADS/crash caught; sh -c 'kill \$\$'; exit 1"
}

@test "--core puts a core in the bundle that gdb opens, and leaves core_pattern alone" {
    needs_root
    pattern=$(cat /proc/sys/kernel/core_pattern)
    ks-run -o r.ksb --core -- sh -c "ulimit -c 0; $WORKLOADS/crash thread; echo went on"
    same "$(cat /proc/sys/kernel/core_pattern)" "$pattern"
    expect_verify 'pass says went.on' 'pass never-runs gdb' 'fail no-crash' r.ksb
    ks-bundle --unpack out r.ksb
    run -0 gdb -batch -nx -ex bt -ex 'print (int)marker' -ex 'info threads' "$WORKLOADS/crash" out/cores/core.*
    contains "$output" 'in inner ()'
    contains "$output" 'in middle ()'
    contains "$output" '= 1234'
    same "$(grep -cE '^[* ] +[0-9]+ +(Thread|LWP)' <<<"$output")" 2
}

@test "without --core the bundle has no core" {
    needs_root
    pattern=$(cat /proc/sys/kernel/core_pattern)
    ks-run -o plain.ksb -- sh -c "ulimit -c 0; $WORKLOADS/crash thread; true"
    same "$(cat /proc/sys/kernel/core_pattern)" "$pattern"
    lacks "$(ks-bundle --list plain.ksb)" core
}
