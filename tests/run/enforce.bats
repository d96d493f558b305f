#!/usr/bin/env bats
# ks-run --enforce.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# bats test_tags=lengthy
@test "enforcing: a backup that opens /etc/passwd is killed before it has a byte" {
    needs_root
    mkdir out
    run -1 ks-run -o r.ksb --enforce --claim 'never-reads /etc/passwd' -- "$BUILD/examples/backup" /etc/passwd out/copy
    contains "$output" 'killed for breaking: never-reads /etc/passwd'
    lacks "$output" 'backup complete'
    same "$(query r.ksb '[(.[] | select(.type == "read" and .path == "/etc/passwd")), (.[] | select(.type == "end") | .reason, .signal)]')" '["enforced","SIGKILL"]'
    same "$(ls out)" ''
    echo key >secret
    ln secret twin
    run -1 ks-run -o r.ksb --enforce --claim 'never-reads secret' -- sh -c 'cat twin >out/leak; : >out/after'
    [ ! -s out/leak ]
    [ ! -e out/after ]
    run -1 ks-run --enforce --claim 'never-reads /etc/passwd' -- ks-jail --write out -- sh -c 'cat /etc/passwd; sleep 20; : >out/after'
    [ ! -e out/after ]
}

# bats test_tags=native
@test "enforcing: each prohibition ends the whole tree, and an honest run is left alone" {
    needs_root
    mkdir kept out
    echo text | tee kept/file >secret
    serve sink
    claims=(--claim 'never-reads secret' --claim "never-runs 'rm **'" --claim 'untouched kept/**' --claim 'writes-only out/** kept/**' --claim 'connects-only')
    for deed in 'never-runs:rm -f out/none' 'untouched:echo more >>kept/file' 'writes-only:: >stray' "connects-only:: >/dev/tcp/127.0.0.1/$PORT"; do
        run -1 ks-run -o r.ksb --enforce "${claims[@]}" -- bash -c "(setsid sleep 20; : >out/after) & ${deed#*:}; sleep 20; echo success"
        contains "$(query r.ksb '.[] | select(.type == "breach").claim')" "${deed%%:*}"
        same "$(query r.ksb '.[] | select(.type == "end") | [.reason, .survivors]')" '["enforced",null]'
        [ ! -e out/after ]
    done
    ks-run --enforce "${claims[@]}" -- sh -c 'cp kept/file out/copy; ls >out/list; stat secret; : >>secret'
    run -2 ks-run --enforce --claim 'exit 0' -- true
}
