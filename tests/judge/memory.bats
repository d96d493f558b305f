#!/usr/bin/env bats
# The claims about memory.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# bats test_tags=native
@test "no-leak fails for a large leak, a small one and one in a thread" {
    needs_root
    for how in leak small-leak thread-leak; do
        expect_run 'fail no-leak' -- "$WORKLOADS/memory" $how
    done
}

# bats test_tags=native
@test "no-leak passes for a cache that levels off, a one-off allocation, steady reuse and a spike" {
    needs_root
    for how in cache one-off steady spike; do
        expect_run 'pass no-leak' -- "$WORKLOADS/memory" $how
    done
}

# bats test_tags=native
@test "no-leak tells a Python dictionary that grows from one that is bounded" {
    needs_root
    loop='import time; kept = {}
for i in range(150): kept[i % LIMIT] = bytearray(b"x" * 300000); time.sleep(0.003)'
    expect_run 'fail no-leak' -- python3 -c "${loop/LIMIT/999}"
    expect_run 'pass no-leak' -- python3 -c "${loop/LIMIT/40}"
}

@test "a peak of memory is exact, however brief it is" {
    needs_root
    expect_run 'fail max-memory 78M' 'pass max-memory 86M' -- "$WORKLOADS/memory" spike
    theirs=$(/usr/bin/time -f %M "$WORKLOADS/memory" spike 2>&1)
    difference=$(($(query "$BUNDLE" '.[] | select(.type == "peak").resident') / 1024 - theirs))
    [ "${difference#-}" -le 1024 ]
    same "$(query "$BUNDLE" 'map(select(.size > 80000000).type)')" '["mmap","munmap"]'
}

@test "max-memory counts shared pages once, and adds up private ones" {
    needs_root
    expect_run 'pass max-memory 100M' -- "$WORKLOADS/memory" shared
    expect_run 'fail max-memory 200M' 'pass max-memory 300M' -- "$WORKLOADS/memory" apart
}

@test "a compiler that grows until it exits is no leak" {
    needs_root
    printf '#include <map>\n#include <string>\nint main() { return std::map<std::string, int>().size(); }\n' >a.cc
    expect_run 'pass no-leak' -- g++ -c a.cc
}

@test "growth for a moment is too short to be a leak" {
    # The times of a real run would depend on the machine, so the events are made here.
    growth() {
        "$BUILD/tests/bench/growth" "$@" >r.kse
    }
    growth 10 12
    expect_verify 'unknown no-leak' r.kse
    growth 10 2000
    expect_verify 'pass no-leak' r.kse
    growth 1000 2000
    expect_verify 'fail no-leak' r.kse
}
