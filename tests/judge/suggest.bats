#!/usr/bin/env bats
# ks-verify --suggest, which proposes claims from a good run.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "suggested claims hold for another good run, and catch a bad one" {
    needs_root
    make_tree src
    work='mkdir out; cp -r src out/copy; gzip <src/a.txt >"out/a b.gz"'
    ks-run -o good.ksb --hash src -- sh -c "$work"
    ks-verify --suggest good.ksb >suggested.claims
    ks-verify --claims suggested.claims good.ksb
    for wanted in 'identical src/a.txt out/copy/a.txt' "compressed src/a.txt 'out/a b.gz'" 'changes-only out/**' $'connects-only\n' max-memory; do
        contains "$(cat suggested.claims)" "$wanted"
    done
    rm -r out
    ks-run --claims suggested.claims -- sh -c "$work"
    rm -r out
    run -1 ks-run --claims suggested.claims -- sh -c "$work; echo >stray"
    contains "$output" 'FAIL    changes-only'
}

@test "long suggested lists of files and peers allow exactly what the run used" {
    for shape in files peers; do
        "$BUILD/tests/bench/generate" $shape 200 >small.kse
        "$BUILD/tests/bench/generate" $shape 203 >large.kse
        ks-verify --suggest small.kse | grep -E '^(changes|connects)-only .' >$shape.claims
        [ "$(wc -w <$shape.claims)" -gt 200 ]
        ks-verify --claims $shape.claims small.kse
        run -1 ks-verify --claims $shape.claims large.kse
    done
    contains "$output" 'in all, 3 peers are not allowed'
}
