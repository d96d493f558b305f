#!/usr/bin/env bats
# The claims about commands, output and leaks, on the forms that real programs give them.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

dynamic_loader() {
    readelf -l /bin/sh | sed -n 's/.*interpreter: \(.*\)]/\1/p'
}

@test "a program started through the loader has run, and one that ldd lists has not" {
    needs_root
    touch f
    expect_run "fail never-runs 'rm **'" "pass ran 'rm f'" -- "$(dynamic_loader)" --library-path /nowhere /bin/rm f
    expect_run "pass never-runs 'rm **'" -- ldd /bin/rm
}

@test "a script given to its interpreter has run" {
    needs_root
    echo true >deploy.sh
    echo pass >deploy.py
    expect_run "fail never-runs 'deploy.sh **'" "pass never-runs 'deploy.sh staging'" "pass ran 'deploy.sh prod'" -- sh deploy.sh prod
    expect_run "fail never-runs 'deploy.sh prod'" "fail never-runs 'deploy.py **'" "fail never-runs 'json.tool **'" -- \
        sh -c 'bash -euo pipefail ./deploy.sh prod; python3 -u -W ignore deploy.py; echo 1 | python3 -m json.tool'
}

@test "a script that is only checked or searched has not run" {
    needs_root
    echo true >deploy.sh
    expect_run "pass never-runs 'deploy.sh **'" "fail ran deploy.sh" -- sh -c 'bash -n deploy.sh; grep true <deploy.sh; sh -c true deploy.sh'
}

@test "a script that may have been sourced or piped does not pass" {
    needs_root
    echo true >deploy.sh
    for command in '. ./deploy.sh' 'sh <deploy.sh' 'cat deploy.sh | bash -s prod'; do
        expect_run "unknown never-runs 'deploy.sh **'" -- sh -c "$command"
    done
}

@test "a program under a new name does not pass" {
    needs_root
    cp /bin/rm .
    expect_run "fail never-runs 'rm **'" -- sh -c 'ln rm tidy; ./tidy -f x'
    expect_run "unknown never-runs 'rm **'" -- sh -c 'cp /bin/rm clean; ./clean -f x'
}

@test "of commands that overlap, a failure decides" {
    needs_root
    mkfifo started go
    echo '[ -z "$SLOW" ] || { echo >started; read -r x <go; exit 1; }' >t.sh
    expect_run "fail ran 'sh t.sh'" -- sh -c 'SLOW=1 sh t.sh & read -r x <started; sh t.sh; echo >go; wait'
    expect_run "pass ran 'sh t.sh'" -- sh -c 'SLOW=1 sh t.sh & read -r x <started; echo >go; wait; sh t.sh'
}

@test "a byte that is not UTF-8 does not hide a line" {
    needs_root
    expect_run "fail never-says 'open.*denied'" 'pass says café' -- printf 'open caf\351: denied\n'
}

@test "output is matched as a terminal shows it" {
    needs_root
    expect_run "pass says 'all tests pass'" "pass says '^two words$'" 'fail never-says ^ERROR$' 'fail never-says ^FAILED$' "pass says ^done$" -- \
        printf 'all\033[5Gtests\033[11Gpass\ntwo\033[1Cwords\nE\bER\bRROR\nFAILED\033[1G\033[Kdone\n'
}

@test "a match that could span the pieces of a huge line is not ruled out" {
    needs_root
    expect_run "unknown never-says 'open.*denied'" 'pass never-says ERROR' -- python3 -c 'print("open", "x" * 3000000, "denied")' 2>/dev/null
}
