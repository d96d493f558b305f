#!/usr/bin/env bats
# The test machinery itself: a check that cannot fail is worse than none.
# shellcheck disable=SC2016 # single quotes keep variables for the suites that are written

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# write_suite NAME BODY...: writes a suite with one test for each body.
write_suite() {
    local body number=0
    {
        echo "source $SUPPORT/common.bash"
        for body in "${@:2}"; do
            number=$((number + 1))
            printf '@%s "%s %d" {\n%s\n}\n' test "$1" "$number" "$body"
        done
    } >"$1.bats"
}

# Puts a script in the place of one of our tools.
fake_tool() {
    mkdir -p bin
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
    PATH=$WORK/bin:$PATH
}

@test "the linter refuses each form of assertion that bats lets pass" {
    forms=('[ a = b ] && [ a = a ]' '! true' '! echo a | grep a' 'same a b && true' 'false || { false && false; }'
        'for i in 1; do false && true; done' 'if true; then ! true; fi' 'case a in a) false && true ;; esac'
        'f() { false && true; true; }; f' 'run false' 'run false; run true; [ $status = 0 ]' 'run ! sh -c "kill -SEGV \$\$"')
    write_suite vacuous "${forms[@]/%/; true}"
    run -0 bats vacuous.bats

    run -1 python3 "$ROOT/tests/lint.py" vacuous.bats
    same "$(cut -d: -f2 <<<"$output" | xargs)" "$(seq 3 3 $((3 * ${#forms[@]})) | xargs)"
}

@test "the linter accepts those forms where their status is used" {
    write_suite sound 'if ! a && b; then c; fi' 'until a && ! b; do c; done' 'a && b || c' 'a && return' 'f() { a && b; }' '(a && b)' \
        'x=$(a && b)' '[[ a && b ]]' "sh -c 'a && b; c'" 'run -1 a' 'run "-$x" a' 'run ! a; [ "$status" -le 3 ]'
    python3 "$ROOT/tests/lint.py" sound.bats
}

# refused_lines STATEMENT...: prints the position of each statement that tests/style.query refuses.
refused_lines() {
    mkdir -p lib
    printf '%s\n' 'struct three { int a, b, c; }; struct event { int a; } *p; int f(int x, int y) {' \
        "$@" 'return 0; }' >lib/sample.c
    clang-query -f "$ROOT/tests/style.query" lib/sample.c -- -w >matches
    awk -F : '/binds here/ { print $2 - 1 }' matches | sort -nu | xargs
}

@test "the style check refuses hidden branches and long positional initializers" {
    same "$(refused_lines 'x ? f(0, 0) : f(1, 1);' 'x++, y++;' 'x && f(0, 0);' 'if (x) x++, y++;' 'while (x) x--, y++;' \
        'if (y) return x++, y;' 'struct three t = {1, 2, 3};')" '1 2 3 4 5 6 7'
}

@test "the style check refuses to copy an event by its pointer" {
    same "$(refused_lines 'struct event e = {0};' 'e = *p;' 'x = (*p).a;')" 2
}

@test "the style check accepts those operators where their value is used" {
    same "$(refused_lines 'x = y ? 1 : 2;' 'for (x = 0, y = 0; x && y; x++, y++) f(x, y);' \
        'struct three t = {.a = 1, .b = 2, .c = 3}, u = {0};' 'x++, y++;')" 4
}

# Runs tests/run-suites on the suites in this directory.
run_here() {
    mkdir -p tests/layer
    cp ./*.bats tests/layer
    cp "$ROOT/tests/run-suites" tests
    env -u CI -u ONLY -u JOBS tests/run-suites "$@" 3>&-
}

@test "tests/run-suites runs suites side by side, and quiet tests after them" {
    write_suite first "touch $WORK/one; eventually test -e $WORK/two"
    write_suite second "touch $WORK/two; eventually test -e $WORK/one; sleep 0.5; touch $WORK/ended"
    write_suite alone "test -e $WORK/ended"
    sed -i '1a # bats test_tags=quiet' alone.bats
    run -0 run_here
    same "$(grep -o '^ok [0-9]*' <<<"$output" | xargs)" 'ok 1 ok 2 ok 3'
    same "${lines[-1]}" '3 passed, 0 failed, 0 skipped'
}

@test "tests/run-suites fails for a failed test, a suite that dies and a sanitizer's report" {
    write_suite good true
    write_suite failing false
    write_suite dying true
    echo 'setup_file() { kill -KILL $$; }' >>dying.bats
    write_suite leaking 'echo "int main(void) { return !__builtin_malloc(9); }" | cc -fsanitize=address -xc - -o leak; ./leak || true'
    run -1 run_here
    same "${lines[-1]}" '2 passed, 3 failed, 0 skipped'
    contains "$output" 'LeakSanitizer'
    same "$(printf '%s\n' "${lines[@]: -4:3}" | grep -c '^# failed: ')" 3
}

@test "tests/run-suites adds the last lines of each failed test to a log" {
    write_suite good 'echo fine'
    write_suite failing 'seq 100; false'
    FAILURE_LOG=$WORK/failures run -1 run_here
    same "$(cut -d ' ' -f 1,2 failures | xargs)" "not ok $(seq -f '# %g' 89 100 | xargs)"
}

@test "expect_run and expect_verify refuse right verdicts with a wrong exit status" {
    for tool in run verify; do
        fake_tool "ks-$tool" 'echo "{\"result\": \"fail\"}"; exit $CODE'
        CODE=1 "expect_$tool" 'fail exit 0'
        for code in 0 3 139; do
            CODE=$code run -1 "expect_$tool" 'fail exit 0'
        done
    done
}

@test "a query that fails is not an empty answer" {
    run -1 same "$(query absent.kse '.[]')" ''
}

@test "lacks fails on an empty text" {
    run -1 lacks "$(cat absent)" secret
}
