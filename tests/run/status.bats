#!/usr/bin/env bats
# The exit status of ks-run.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "exit codes, the implied exit claim, and the bundle's own claims" {
    needs_root
    run -1 ks-run -o r.ksb -D F=x --claim 'wrote $F' -- sh -c 'echo >x; exit 5'
    run -1 ks-verify r.ksb
    contains "$output" 'FAIL    exit 0'
    run -0 ks-run --claim 'exit 5' -- sh -c 'exit 5'
    run -5 ks-run -o none.ksb -- sh -c 'exit 5'
    run -2 ks-verify none.ksb
    run -3 ks-verify --claim 'identical a b' none.ksb
    run -1 ks-verify --claim 'identical a b' --claim 'exit 0' none.ksb
}

@test "a collector that cannot start is reported, and the run goes on" {
    needs_root
    run -3 unshare -m sh -c 'findmnt -n -o TARGET -t cgroup2 | xargs umount -l; echo x >src
        ks-run --claim "no-plaintext src" --claim "wrote out" -- touch out'
    contains "$output" 'ks-pcap could not start'
    contains "$output" 'PASS    wrote out'
}
