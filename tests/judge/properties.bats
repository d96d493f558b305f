#!/usr/bin/env bats
# Random file operations against an independent record. PROPERTY_SEED and PROPERTY_ROUNDS choose the sequences.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

check_properties() {
    run -0 python3 "$SUPPORT/file_properties.py" "$1" "${PROPERTY_SEED:-1}" "${PROPERTY_ROUNDS:-100}"
    echo "# $output" >&3
}

@test "no random sequence of file operations gets a wrong verdict under eBPF" {
    needs_root
    check_properties bpf
}

@test "no random sequence of file operations gets a wrong verdict under ptrace" {
    needs_root
    check_properties ptrace
}

@test "no random sequence of file operations gets a wrong verdict under strace" {
    needs_root
    check_properties strace
}
