#!/usr/bin/env bats
# Random mutations of archives and payloads: none may PASS, and what was not mutated must.
# PROPERTY_SEED is the first seed, and PROPERTY_ROUNDS the number of seeds. Each gives ten cases to each test.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

mutate() {
    run -0 python3 -W ignore "$SUPPORT/mutations.py" "$1" "${PROPERTY_SEED:-1}" "${PROPERTY_ROUNDS:-6}"
    echo "# $output" >&3
}

@test "no mutated archive passes for compressed" {
    mutate archives
}

@test "no mutated archive passes for sent" {
    mutate uploads
}

@test "no leak passes for no-plaintext, however it is encoded" {
    mutate leaks
}
