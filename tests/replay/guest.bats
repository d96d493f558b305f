#!/usr/bin/env bats
# Failing runs are recorded here, and replayed under QEMU: on another kernel and processor, as another user, and in a root
# that has nothing but ks-replay and its libraries.
# bats file_tags=on-request

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/failing_runs.bash
source "$SUPPORT/failing_runs.bash"

# replay_in_guest OPTIONS...: replays run.ksb once with each text of options, in one boot. Each status follows its output.
replay_in_guest() {
    chmod -R a+rX "$WORK"
    cp "$BUILD/bin/ks-replay" "$WORK"
    run -0 "$ROOT/tests/vm/boot.sh" "$SUPPORT/bare_replay.sh" "$WORK" "$@"
    output=${output//$'\r'/}
}

reproduces_and_is_fixed() {
    record_failure "$1"
    replay_in_guest --quiet "--quiet --with $SOURCE=fixed"
    same "$(grep -E '^[A-Z]+ |^status' <<<"$output")" "REPRODUCED exit $FAILED in both runs
status 0
DIVERGED exit 0; in the recording: exit $FAILED
status 1"
}

@test "gcc with make" {
    reproduces_and_is_fixed make
}

@test "pytest" {
    reproduces_and_is_fixed pytest
}

@test "node" {
    reproduces_and_is_fixed node
}

@test "cargo" {
    reproduces_and_is_fixed cargo
}

@test "a shell script" {
    reproduces_and_is_fixed script
}

@test "a test that fails for one random seed in twenty" {
    record_failure by_chance
    replay_in_guest '--quiet --times 20'
    same "$(grep -E '^[A-Z]+ |^status' <<<"$output")" $'REPRODUCED 20 of 20: exit 1 in both runs\nstatus 0'
}

@test "a test that fails only at a certain time" {
    record_failure at_a_time
    replay_in_guest '--quiet --times 20'
    same "$(grep -E '^[A-Z]+ |^status' <<<"$output")" $'REPRODUCED 20 of 20: exit 1 in both runs\nstatus 0'
}
