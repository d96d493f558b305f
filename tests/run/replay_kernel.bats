#!/usr/bin/env bats
# The parts of a replay that depend on the kernel's version, in one short run that the guests make too.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/packs.bash
source "$SUPPORT/packs.bash"

# A listing of more than 32 KB is in order only if tmpfs was filled in the right direction.
@test "pids, clocks, random bytes, renames and the order of a large directory are repeated" {
    enter_project
    mkdir large
    touch large/"$(printf 'n%.0s' {1..200})"{1..200}
    echo text >file
    pack --lean -- sh -c "echo \$\$; $REPEAT threads; $REPEAT random; $REPEAT clocks; ls -U large; mv file large; cat large/file"
    same "$(wc -l <../recorded)" 216
    repeats --times 1
}
