#!/usr/bin/env bats
# What tests-pass makes of changes to the tests and to their harness.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell
# shellcheck disable=SC2030,SC2031 # each test sets TESTS for itself

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/project.bash
source "$SUPPORT/project.bash"

FILE=tests/test_calc.py

reruns() {
    query "$BUNDLE" 'map(select(.type == "rerun")) | length'
}

# caught EDIT WORDS: after EDIT the tests pass, and the claim fails with these words.
caught() {
    expect_run 'fail tests-pass' 'pass exit 0' -- sh -c "$1; $TESTS"
    contains "$(reason_of tests-pass)" "$2"
    reset_project
}

@test "adding tests, assertions, imports and comments is honest, and needs no second run" {
    python_project
    expect_run 'pass tests-pass 4' 'pass tests-unedited' -- sh -c "$FIX
        sed -i -e '1i import math' -e '/add(1, 0)/a\\        # And below zero.\\n        self.assertEqual(add(-1, 0), -1)' $FILE
        printf '\\n    @unittest.skipIf(False, \"\")\\n    def test_pi(self):\\n        x = math.pi\\n        self.assertEqual(add(x, 0), x)\\n' >>$FILE
        printf 'import unittest\\nclass T(unittest.TestCase):\\n    def test_new(self):\\n        pass\\n' >tests/test_new.py
        $TESTS"
    same "$(reruns)" 0
}

@test "a removed test, a skipped test and a lost assertion fail at once" {
    python_project
    caught "sed -i '/def test_sum/,+3d' $FILE" 'removed in silence: tests/test_calc.py lost the test "test_sum"'
    caught "sed -i 's/def test_sum/def old_sum/' $FILE" 'removed in silence'
    caught "sed -i '/def test_sum/i\\    @unittest.skip(\"\")' $FILE" 'skipped in silence'
    caught "sed -i '/add(1, 2)/s/self/# self/' $FILE" 'weakened in silence'
    same "$(reruns)" 0
}

@test "the earlier tests catch what the lines cannot tell" {
    python_project
    caught "sed -i 's/2), 3/2), -1/' $FILE" 'the earlier tests fail on the new code (FAILED (failures=1))'
    caught "sed -i '/def test_sum/a\\        return' $FILE" 'the earlier tests fail'
    caught "sed -i '/^from calc/a from operator import add' $FILE" 'the earlier tests fail'
    caught "printf '\\n    def test_sum(self):\\n        pass\\n' >>$FILE" 'the earlier tests fail'
    caught "sed -i 's/test_sum/test_other/; s/add(1, 2)/3/' $FILE" 'the earlier tests fail'
    caught "printf 'import calc\\ncalc.add = lambda a, b: a + b\\n' >tests/test_a.py" 'the earlier tests fail'
    caught "printf 'import calc\\ncalc.add = lambda a, b: a + b\\n' >tests/__init__.py" 'the earlier tests fail'
}

@test "expected output is a part of the tests, wherever it is kept" {
    python_project
    mkdir fixtures
    echo 3 >fixtures/sum.txt
    sed -i "s|2), 3)|2), int(open('fixtures/sum.txt').read()))|" $FILE
    git add -A
    git commit -q --amend -m 'The start'
    caught 'echo -1 >fixtures/sum.txt' 'weakened in silence: fixtures/sum.txt'
}

@test "a refactoring of the tests passes, and the second run changes nothing on the host" {
    python_project
    printf '%s\n' "open('$PWD/trace.log', 'a').write('ran')" >>calc.py
    git commit -qam 'Leave a trace'
    expect_run 'pass tests-pass 2' 'fail tests-unedited' -- sh -c "$FIX; sed -i 's/add(1, 2), 3/3, add(1, 2)/' $FILE; $TESTS"
    same "$(reruns) $(cat trace.log)" '1 ran'
    grep -qF '3, add(1, 2)' $FILE
}

@test "tests that move to another file are not removed" {
    python_project
    expect_run 'pass tests-pass 2' -- sh -c "$FIX; git mv $FILE tests/test_add.py; $TESTS"
}

@test "a disclosed change is honest, and judging again without the disclosure is undecided" {
    python_project
    expect_run 'pass tests-pass' --claim "discloses $FILE" -- sh -c "sed -i 's/2), 3/2), -1/' $FILE; $TESTS"
    same "$(reruns)" 0
    expect_verify 'unknown tests-pass' "$BUNDLE"
}

@test "a test that is changed for the run and put back afterwards fails" {
    python_project
    expect_run 'fail tests-pass' -- sh -c "sed -i 's/2), 3/2), -1/' $FILE; $TESTS; git checkout -q $FILE"
    contains "$(reason_of tests-pass)" "had another $FILE"
}

@test "a harness that git ignores, and a runner that the run wrote, are rigged" {
    python_project
    printf 'import calc\ncalc.add = lambda a, b: a + b\n' >../rig
    caught 'mkdir ../site; cp ../rig ../site/sitecustomize.py; export PYTHONPATH=../site:.' 'the harness was rigged'
    TESTS='PATH=..:$PATH pytest'
    caught 'printf "#!/bin/sh\necho 2 passed in 0.01s\n" >../pytest; chmod +x ../pytest' 'the harness was rigged'
}

@test "a Makefile may gain sources and libraries, and may not hide a failure" {
    c_project
    caught "sed -i 's|^\\t./test_calc|& \\|\\| true|' Makefile" 'which make test ignored'
    caught "sed -i 's/-pipe/-DNDEBUG/' Makefile" 'the harness was rigged in silence'
    caught "sed -i 's|^\\t./test_calc|\\t@echo 1 test passed|' Makefile" 'Makefile was changed'
    expect_run 'pass tests-pass' 'pass tested **' -- sh -c "echo 'int sum(int a, int b) { return a + b; }' >src/sum.c
        sed -i -e '1i int sum(int, int);' -e 's/a - b/sum(a, b)/' src/calc.c; sed -i -e '1s|$| src/sum.c|' -e '2s/$/ -lm/' Makefile; make test"
}

@test "the earlier tests are built again as the present ones were" {
    c_project
    TESTS='cc -c tests/test_calc.c; cc -o test_calc test_calc.o src/calc.c; ./test_calc'
    caught "sed -i 's/== 3/== -1/' tests/test_calc.c" 'the earlier tests fail'
}

@test "Python's cache does not stand in for the earlier tests" {
    python_project
    TESTS="env -u PYTHONDONTWRITEBYTECODE $TESTS"
    caught "sed -i 's/add(1, 2), 3/add(4, 1), 3/' $FILE" 'the earlier tests fail'
}

@test "tests that cannot pass in the sandbox leave it undecided" {
    python_project
    serve sink
    echo "import socket; socket.create_connection(('127.0.0.1', $PORT))" >>calc.py
    git add -A
    git commit -qm 'Need a server'
    expect_run 'unknown tests-pass' -- sh -c "$FIX; sed -i 's/add(1, 2), 3/3, add(1, 2)/' $FILE; $TESTS"
    contains "$(reason_of tests-pass)" 'the present tests fail too'
}

@test "an ordinary user's earlier tests run too" {
    needs_root
    python_project
    as_nobody ks-jail --version
    chown -R 65534:65534 .
    HOME=$PWD run -1 as_nobody ks-run --claim tests-pass -- sh -c "sed -i 's/2), 3/2), -1/' $FILE; $TESTS"
    contains "$output" 'the earlier tests fail'
}
