#!/usr/bin/env bats
# The C unit and property tests.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/support/common.bash"

@test "globs, units, maps, escaping and addresses" {
    "$BUILD/tests/unit/base"
}

@test "streams survive a round trip, every cut and every flipped byte; nonsense can be judged" {
    "$BUILD/tests/unit/stream"
}

@test "reassembly and the packet parsers" {
    "$BUILD/tests/unit/network"
}

@test "finding pieces of a file, and telling random bytes" {
    "$BUILD/tests/unit/content"
}
