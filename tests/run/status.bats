#!/usr/bin/env bats
# The exit status of ks-run.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "claims imply exit 0 unless they name a status, and the bundle keeps them" {
    needs_root
    run -1 ks-run -o r.ksb -D F=x --claim 'wrote $F' -- sh -c 'echo >x; exit 5'
    run -1 ks-verify r.ksb
    contains "$output" 'FAIL    exit 0'
    run -0 ks-run --claim 'exit 5' -- sh -c 'exit 5'
}

@test "without claims ks-run exits as the command did, and ks-verify has nothing to judge" {
    needs_root
    run -5 ks-run -o none.ksb -- sh -c 'exit 5'
    run -2 ks-verify none.ksb
}

@test "ks-verify exits with 3 for UNKNOWN, and with 1 if there is also a FAIL" {
    needs_root
    run -5 ks-run -o none.ksb -- sh -c 'exit 5'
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
