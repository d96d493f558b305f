#!/usr/bin/env bats
# What ks-verify prints besides its usual verdicts: JUnit, TAP and suggested claims.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Records a run with one PASS, one FAIL and one UNKNOWN into r.ksb. One claim holds the special characters of XML and TAP.
record_three_verdicts() {
    ks-run -o r.ksb --claim 'exit 0' --claim "says '<&\"# SKIP'" --claim 'untouched no/such' -- true || true
}

@test "an XML parser reads the JUnit output, with a test case for each verdict" {
    needs_root
    use_fixture record_three_verdicts
    run -1 ks-verify --format junit r.ksb
    python3 -c 'import sys, xml.etree.ElementTree as xml
suite = xml.fromstring(sys.argv[1])[0]
assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
assert [case[0].tag for case in suite] == ["system-out", "failure", "error"] and "<&\"" in suite[1].get("name")' "$output"
}

@test "prove reads the TAP output, and only PASS counts as passed" {
    needs_root
    use_fixture record_three_verdicts
    ks-verify --format tap r.ksb >r.tap || true
    run -1 prove --exec cat r.tap
    contains "$output" 'Failed 2/3'
}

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
