#!/usr/bin/env bats
# The unit tests of lib/evidence.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "streams survive a round trip, every cut and every flipped byte; nonsense can be judged" {
    "$BUILD/tests/unit/stream"
}
