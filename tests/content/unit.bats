#!/usr/bin/env bats
# The unit and property tests of lib/content.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the unit tests of TCP reassembly and the packet parsers pass" {
    "$BUILD/tests/unit/network"
}

@test "the unit tests of finding pieces of a file and of telling random bytes pass" {
    "$BUILD/tests/unit/content"
}

@test "random bytes that happen to be valid brotli still look random" {
    make_text src 20000
    # With these seeds the decoder runs out of input, meets an error, or reaches an end mark early.
    # With the last two, zstd under a guessed XOR key gives a run of one digit.
    for seed in 1001312 1008748 1001487 2005061 65855 3218685 5002063 5015444; do
        "$BUILD/tests/unit/noise" src "$seed" 1
    done
    "$BUILD/tests/unit/noise" src "${PROPERTY_SEED:-1}" "${PROPERTY_ROUNDS:-6}"
}

@test "the sieve and the matcher find every piece that a plain search finds" {
    "$BUILD/tests/unit/pieces"
}

@test "unescaping, folding and the survey agree with plain references" {
    "$BUILD/tests/unit/shortcuts"
}
