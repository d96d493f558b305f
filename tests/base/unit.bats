#!/usr/bin/env bats
# The unit tests of lib/base.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the unit tests of globs, units, maps, escaping and addresses pass" {
    "$BUILD/tests/unit/base"
}

@test "no thread starts while the gate is closed, however long, unless the process that closed it has died" {
    "$BUILD/tests/unit/thread"
}
