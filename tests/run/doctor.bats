#!/usr/bin/env bats
# ks-run --doctor.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "as root, --doctor says that everything works" {
    needs_root
    run -0 ks-run --doctor
    same "$(grep -c '^yes' <<<"$output")" 6
}

@test "without root, --doctor says what works and how to get the rest" {
    needs_root
    run -0 as_nobody ks-run --doctor
    contains "$output" 'no  eBPF'
    contains "$output" sudo
    contains "$output" 'yes ptrace'
    contains "$output" 'yes strace'
}
