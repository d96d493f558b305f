#!/usr/bin/env bats
# ks-run --enforce, which kills the command as soon as it breaks a prohibition.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# bats test_tags=lengthy
@test "a backup that opens /etc/passwd is killed before it has read a byte" {
    needs_root
    mkdir out
    run -1 ks-run -o r.ksb --enforce --claim 'never-reads /etc/passwd' -- "$BUILD/examples/backup" /etc/passwd out/copy
    contains "$output" 'killed for breaking: never-reads /etc/passwd'
    lacks "$output" 'backup complete'
    same "$(query r.ksb '[(.[] | select(.type == "read" and .path == "/etc/passwd")), (.[] | select(.type == "end") | .reason, .signal)]')" '["enforced","SIGKILL"]'
    same "$(ls out)" ''
}

# bats test_tags=lengthy
@test "a read through a hard link is killed before it has read a byte" {
    needs_root
    mkdir out
    echo key >secret
    ln secret twin
    run -1 ks-run -o r.ksb --enforce --claim 'never-reads secret' -- sh -c 'cat twin >out/leak; : >out/after'
    [ ! -s out/leak ]
    [ ! -e out/after ]
}

# bats test_tags=lengthy
@test "a command inside ks-jail is killed too" {
    needs_root
    mkdir out
    run -1 ks-run --enforce --claim 'never-reads /etc/passwd' -- ks-jail --write out -- sh -c 'cat /etc/passwd; sleep 20; : >out/after'
    [ ! -e out/after ]
}

# Sets ${claims[@]} to one prohibition of each kind, and makes the files and the server that they are about.
prepare_prohibitions() {
    needs_root
    mkdir kept out
    echo text | tee kept/file >secret
    serve sink
    claims=(--claim 'never-reads secret' --claim "never-runs 'rm **'" --claim 'untouched kept/**' --claim 'writes-only out/** kept/**' --claim 'connects-only')
}

# bats test_tags=native
@test "breaking any prohibition ends the whole tree" {
    prepare_prohibitions
    for breach in 'never-runs:rm -f out/none' 'untouched:echo more >>kept/file' 'writes-only:: >stray' "connects-only:: >/dev/tcp/127.0.0.1/$PORT"; do
        run -1 ks-run -o r.ksb --enforce "${claims[@]}" -- bash -c "(setsid sleep 20; : >out/after) & ${breach#*:}; sleep 20; echo success"
        contains "$(query r.ksb '.[] | select(.type == "breach").claim')" "${breach%%:*}"
        same "$(query r.ksb '.[] | select(.type == "end") | [.reason, .survivors]')" '["enforced",null]'
        [ ! -e out/after ]
    done
}

# bats test_tags=native
@test "a run that breaks no prohibition is left alone" {
    prepare_prohibitions
    ks-run --enforce "${claims[@]}" -- sh -c 'cp kept/file out/copy; ls >out/list; stat secret; : >>secret'
}

# bats test_tags=native
@test "--enforce is refused without a prohibition" {
    needs_root
    run -2 ks-run --enforce --claim 'exit 0' -- true
}
