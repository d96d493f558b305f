#!/usr/bin/env bats
# ks-hash, alone and as a stage of a pipeline.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "ks-hash agrees with sha256sum on a tree" {
    make_tree tree
    diff <(ks-hash --files tree --format json | jq -r 'select(.type == "file") | "\(.sha256)  \(.path)"' | sort) \
        <(find "$WORK/tree" -type f -exec sha256sum {} + | sort)
}

@test "ks-hash agrees with sha256sum on more directories than it may open at once" {
    mkdir -p tree/{1..100} "tree/$(seq -s/ 40)"
    find tree -type d -exec sh -c 'for directory; do echo "$directory" >"$directory/file"; done' - {} +
    head -c 128K /dev/urandom >tree/block
    diff <(ulimit -n 32 && ks-hash --files tree --format json | jq -r 'select(.type == "file") | "\(.sha256)  \(.path)"' | sort) \
        <(find "$WORK/tree" -type f -exec sha256sum {} + | sort)
}

@test "ks-hash reports what is mounted over a file, although its directory lists a regular file" {
    needs_root
    mkdir tree
    touch tree/file tree/pipe
    echo mounted >file
    mkfifo pipe
    unshare -m sh -c 'mount --bind file tree/file && mount --bind pipe tree/pipe && ks-hash --files tree -o r.kse'
    same "$(query r.kse '.[] | select(.type == "file").sha256')" "$(sha256sum <file | cut -d' ' -f1)"
    same "$(query r.kse '.[] | select(.type == "entry" and (.path | endswith("/pipe"))) | [.kind, .problem]')" '["pipe",null]'
}

@test "ks-hash refuses a path that does not exist" {
    run -2 ks-hash --files absent
}

@test "in a pipeline ks-hash hashes what the run changed, and identical also needs --before" {
    needs_root
    make_tree tree
    ks-hash --before tree >before.kse
    ks-record -- cp -r tree copy | ks-hash | ks-bundle -o r.ksb
    same "$(query r.ksb '.[] | select(.type == "file" and (.path | endswith("a.txt"))).sha256')" "$(sha256sum <tree/a.txt | cut -d' ' -f1)"
    expect_verify 'pass identical tree copy' before.kse r.ksb
    expect_verify 'unknown identical tree copy' r.ksb
}
