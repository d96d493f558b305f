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
