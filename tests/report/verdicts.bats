#!/usr/bin/env bats
# Verdicts in the formats that CI reads: JUnit and TAP.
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
