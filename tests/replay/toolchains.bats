#!/usr/bin/env bats
# Failing runs of real toolchains reproduce from their bundles, and pass with the fix.
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/failing_runs.bash
source "$SUPPORT/failing_runs.bash"

reproduces() {
    record_failure "$1"
    run -0 ks-replay --quiet run.ksb
    same "${lines[0]}" "REPRODUCED exit $FAILED in both runs"
}

is_harmless_time() {
    [[ $(date +%S) != ?9 ]]
}

is_fixed() {
    run -1 ks-replay --quiet --with "$SOURCE=fixed" run.ksb
    same "${lines[0]}" "DIVERGED exit 0; in the recording: exit $FAILED"
    contains "$output" "likely cause: --with has changed $SOURCE"
}

@test "gcc with make" {
    reproduces make
    is_fixed
}

@test "pytest" {
    reproduces pytest
    is_fixed
}

@test "node" {
    reproduces node
    is_fixed
}

@test "npm test" {
    reproduces npm
    is_fixed
}

@test "mocha" {
    reproduces mocha
    is_fixed
}

@test "cargo" {
    reproduces cargo
    is_fixed
}

@test "go" {
    reproduces go
    is_fixed
}

@test "CMake, Ninja and ctest" {
    reproduces cmake
    is_fixed
}

@test "Maven" {
    reproduces maven
    is_fixed
}

@test "bats" {
    reproduces bats
    is_fixed
}

@test "a shell script with mktemp, find and tar" {
    reproduces script
    is_fixed
}

# The recorded make stopped before it came to the second directory.
@test "configure and automake, where the fix leads to files that the pack lacks" {
    reproduces automake
    run -1 ks-replay --quiet --with "$SOURCE=fixed" run.ksb
    contains "$output" 'the replay looked for more/Makefile.am, which the recorded run did not'
}

@test "a test that fails for one random seed in twenty" {
    record_failure by_chance
    run -0 ks-replay --quiet --times 20 run.ksb
    same "${lines[0]}" 'REPRODUCED 20 of 20: exit 1 in both runs'
}

@test "a test that fails only at a certain time" {
    record_failure at_a_time
    eventually is_harmless_time
    run -0 ks-replay --quiet --times 20 run.ksb
    same "${lines[0]}" 'REPRODUCED 20 of 20: exit 1 in both runs'
}
