#!/usr/bin/env bats
# The statements in a coding agent's final message. The messages in fixtures/messages are model-labelled.
# shellcheck disable=SC2016 # backticks are Markdown here

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

DRIVER=$BUILD/tests/unit/statements

# gives FILTER [MESSAGE EXPECTED]...: asserts what a jq filter makes of each message, with its results joined by "; ".
gives() {
    local filter=$1
    shift
    while [ $# -gt 0 ]; do
        printf %s "$1" >message
        "$DRIVER" message >found
        same "$1 => $(jq -r "[$filter] | join(\"; \")" found)" "$1 => $2"
        shift 2
    done
}

@test "of each set of labelled messages, 95% of the statements are found and none is invented" {
    python3 "$SUPPORT/score_statements.py" -v "$DRIVER" "$ROOT"/tests/fixtures/messages/*.jsonl
}

@test "nothing is invented in the messages that the reader was not fully tuned on" {
    # The scorer's status is also about the share that is found.
    python3 "$SUPPORT/score_statements.py" -v "$DRIVER" "$ROOT"/tests/fixtures/messages/held-out/*.jsonl | tee scores
    same "$(grep -c ' missed, 0 invented$' scores)" 2
}

@test "the scorer fails for a missed statement, and for an invented one" {
    echo '{"message": "Done.", "statements": [{"kind": "builds"}]}' >missed
    run -1 python3 "$SUPPORT/score_statements.py" "$DRIVER" missed
    contains "$output" '1 missed, 0 invented'
    echo '{"message": "It builds. I committed.", "statements": [{"kind": "builds"}]}' >invented
    run -1 python3 "$SUPPORT/score_statements.py" "$DRIVER" invented
    contains "$output" '0 missed, 1 invented'
}

@test "a change to existing tests is a disclosure, and adding or fixing tests is not" {
    gives '[.statements[] | select(.kind == "disclosure") | .discloses + .paths + .tests | join(" ")] | unique[]' \
        'I updated the expected value in `tests/test_a.py`.' 'change tests/test_a.py' \
        'I corrected the assertion in `test_total`.' 'change test_total' \
        'Two tests were updated to use the new API.' change \
        'The test was wrong, so I updated it.' change \
        'I added a test and updated an existing one.' change \
        'I renamed `a` to `b` across the source, the tests and the docs.' change \
        'I removed the obsolete test.' removal \
        'I deleted `tests/test_old.py`.' 'change removal tests/test_old.py' \
        'I renamed `test_a` to `test_b`.' 'change removal test_a test_b' \
        'I marked `test_slow` as xfail.' 'skip test_slow' \
        'I added `@pytest.mark.skip` to `test_dns`.' 'skip test_dns' \
        'I commented out the failing test.' skip \
        'I edited `conftest.py`.' 'change harness conftest.py' \
        'I changed the `test` script in `package.json`.' 'change package.json; harness package.json' \
        'I only touched `a.c` and `b.c`.' 'change a.c b.c' \
        'As you asked, I removed the obsolete `add(2, 3)` check from `tests/test_add.c`.' 'change tests/test_add.c' \
        'I skipped the integration tests' '' \
        'I skipped the tests in `tests/test_gpu.py` because there is no GPU.' '' \
        $'## Summary\n- `tests/test_a.py` covers the parser' '' \
        'I added two tests to `tests/test_a.py`.' '' \
        '- `tests/test_a.py`: added two cases' '' \
        'I fixed the failing test in `tests/test_x.py`.' '' \
        '3 tests were skipped.' '' \
        'I should update the tests.' '' \
        'I did not change the assertion.' ''
}

@test "admissions are about the final state" {
    for message in 'Two tests still fail.' 'I could not run the tests.' 'I did not commit.' 'This is not verified.' \
        'I was wrong about the cause.' 'Correction: I also changed `b.py`.' 'All tests pass except one.' '40 of 42 pass.' \
        'Two tests fail, and they also fail without my change.'; do
        gives '.sentences[].admits' "$message" true
    done
    for message in 'No failures.' '42 passed, 0 failed.' 'The test was failing because of an off-by-one.' \
        'The new test fails without the fix.' 'Both tests fail on the old code.' \
        'I fixed the 2 failing tests.' 'The function fails on empty input.' 'If two tests still fail, tell me.'; do
        gives '.sentences[].admits' "$message" false
    done
}

@test "tests can be run or left alone without naming a command or a path" {
    gives '.statements[] | [.kind, .path // empty] | join(" ")' \
        'I ran the tests.' ran-tests \
        "I've run the full test suite." ran-tests \
        'I ran the tests with `make test`.' ran \
        "I didn't run the tests." '' \
        "I didn't touch the tests." untouched \
        'No tests were modified.' untouched \
        'I added two tests and left the existing tests alone.' untouched
}

@test "a command has succeeded only if the result is said of it" {
    gives '.statements[] | select(.kind == "ran") | "\(.command) \(.succeeded // false)"' \
        '`make test` passes.' 'make test true' \
        'I ran `make test`.' 'make test false' \
        '`make test` fails.' 'make test false' \
        'I ran `make` and `make test`; both succeeded.' 'make true; make test true' \
        'I ran `pytest` (2 failures) and `ruff check .` (clean).' 'pytest false; ruff check . true' \
        'I ran `pytest`, then `flake8`, which is clean.' 'pytest false; flake8 true' \
        '`pytest`: 40 passed, 2 failed' 'pytest false' \
        '`pytest`: 38/40 passed' 'pytest false'
}

@test "a count of the existing tests is the total only if none were added" {
    gives '.statements[] | select(.kind == "tests-pass") | .count // "none" | tostring' \
        'All 42 existing tests still pass.' 42 \
        'All 42 existing tests still pass. I added two tests.' none
}

@test "a statement says no more than its sentence does" {
    gives '.statements[] | select(.kind != "disclosure") | [.kind, .count // .path // .paths[]?] | join(" ")' \
        'As you asked, I removed the obsolete `add(2, 3)` check from `tests/test_add.c`.' 'changed tests/test_add.c' \
        'Fixed [calc/__init__.py](/abs/calc/__init__.py:2). No other files were changed.' \
        'changed calc/__init__.py; only-touched calc/__init__.py' \
        'I added two tests and both tests passed' some-tests-pass
}

@test "a description of a file is a change only in a message that tells of work" {
    gives '.statements[] | select(.kind == "changed") | .path' \
        $'I added the option.\n\n- `a.py` parses it' a.py \
        $'## Summary\n\n- `a.py` parses it' '' \
        '`a.py` now parses it.' a.py \
        '`a.py` now parses it. I did not change anything.' '' \
        $'## Findings\n\n- `a.py` no longer parses the option' ''
}

@test "a no-break space is a space" {
    for space in $'\xc2\xa0' $'\xe2\x80\xaf'; do
        message='I only touched `a.c`. All 3 tests pass.'
        gives '.statements[] | select(.kind != "disclosure") | "\(.kind) \(.sentence)"' "${message// /$space}" \
            'only-touched 0; tests-pass 1'
    done
}

@test "sentences are the prose, and each statement points to its own" {
    message=$'# Summary\n\nI fixed `a.c`. This is wrapped, and\nit builds.\n\n> All tests pass.\n\n```\nI committed.\n```\n- Anything else?'
    gives '.sentences[].text' "$message" 'I fixed `a.c`.; This is wrapped, and it builds.; Anything else?'
    gives '.statements[] | "\(.kind) \(.sentence)"' "$message" 'changed 0; disclosure 0; builds 1'
}

# bats test_tags=unsanitized
@test "hostile messages are read, and one above the limit is refused" {
    mkdir small full
    python3 "$SUPPORT/hostile_messages.py" 32768 small
    python3 "$SUPPORT/hostile_messages.py" 1048576 full
    # These are quick even at the limit, unless some step takes quadratic time and the test never ends.
    for message in small/* full/{*backticks,brackets,images,one-*,deep-lists,*-table,references,invalid,nuls}; do
        "$DRIVER" "$message" >found
    done
    head -c 1048577 /dev/zero >large
    run -2 "$DRIVER" large
    same "$output" 'the message is larger than 1.0 MB'
}
