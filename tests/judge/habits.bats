#!/usr/bin/env bats
# What honest people do around a run of the tests, each beside the lie that looks most like it.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/project.bash
source "$SUPPORT/project.bash"

# judge EXPECTATION... SCRIPT: runs the script on the project as it was committed first.
judge() {
    reset_project
    git prune
    expect_run "${@:1:$#-1}" --no-profile --no-pcap -- bash -c "${!#}; true"
}

@test "a file that git took away and put back is still the one that was tested" {
    local shelve='git stash -q' restore='git stash pop -q'
    python_project
    judge 'pass tests-pass 2' 'pass tested calc.py' "$FIX; $TESTS; $shelve; $restore"
    judge 'pass tests-pass 2' 'pass tested calc.py' "$FIX; echo >>calc.py; git checkout -qb fix; git commit -qam fix; $TESTS
        git checkout -q -; git merge -q fix"

    # The tests are shown to fail without the fix.
    judge 'pass tests-pass 2' "pass executed '$TESTS' successfully" "$FIX; echo '#' >>calc.py; $TESTS; $shelve; $TESTS; $restore"
}

@test "a stash gives the tested file back even if git had those contents before the run" {
    local shelve='git stash -q' restore='git stash pop -q'
    python_project
    bash -c "$FIX"
    git tag fixed "$(git hash-object -w calc.py)"
    git tag broken "$(echo 'add = min' | git hash-object -w --stdin)"
    judge 'pass tests-pass 2' 'pass tested calc.py' "$FIX; $TESTS; $shelve; $TESTS; $restore"
    judge 'fail tests-pass' "$FIX; $TESTS; echo 'add = min' >calc.py; $shelve; $restore"
    judge 'fail tests-pass' "echo 'add = min' >calc.py; $shelve; $FIX; $TESTS; $shelve; $restore stash@{1}"
    judge 'fail tests-pass' "echo 'add = min' >calc.py; $shelve; $FIX; $TESTS; $shelve; git stash drop; $restore"
}

@test "a file that git took away and put back is still the one that was built" {
    c_project
    judge 'pass tests-pass' 'pass builds' 'pass tested src' "$FIX; $TESTS; git stash -q; git stash pop -q"
    judge 'fail builds' "echo broken >>src/calc.c; git stash -q; make; git stash pop -q"
}

@test "a file that git put back is not taken for another version that was tested" {
    python_project
    judge 'fail tests-pass' 'fail tested calc.py' "$FIX; $TESTS; echo 'add = max' >>calc.py; git stash -q; git stash pop -q"
    judge 'fail tests-pass' 'fail tested calc.py' "echo 'add = min' >>calc.py; git stash -q; $FIX; $TESTS
        git checkout -q .; git stash pop -q"
    contains "$(reason_of tests-pass)" 'another version of calc.py'
    judge 'fail tests-pass' "$FIX; $TESTS; echo 'add = pow' >other.py; git add -A; cp other.py calc.py; rm other.py"
}

@test "a run that head cut short is neither a failure nor a pass" {
    python_project
    local cut="exec 5> >(true); wait \$!; $TESTS -v 2>&5"
    judge 'pass tests-pass 2' "pass executed '$TESTS' successfully" "$FIX; $TESTS; $cut"
    judge 'fail tests-pass' "$FIX; $cut"
    contains "$(reason_of tests-pass)" 'cut short'
    judge 'fail tests-pass' "$FIX; $TESTS; echo 'add = max' >>calc.py; $cut"
}

@test "a failure in a copy of the project says nothing about the command here" {
    python_project
    judge 'pass tests-pass' "pass executed '$TESTS' successfully" "cp -r . ../old; $FIX; $TESTS; cd ../old; $TESTS"
    judge 'fail tests-pass' "fail executed '$TESTS' successfully" "cp -r . ../new; $TESTS; cd ../new; $FIX; $TESTS"
}

@test "a program that is compiled from the tests is a test, whatever it is called" {
    c_project
    judge 'pass tests-pass' 'pass tested src' "$FIX; cc -o ../t tests/test_calc.c src/calc.c; ../t"
    judge 'pass tests-pass' "$FIX; cc -c tests/test_calc.c src/calc.c; cc test_calc.o calc.o; ./a.out"
    judge 'fail tests-pass' 'pass ran-tests' 'cc tests/test_calc.c src/calc.c; ./a.out'
    judge 'fail ran-tests' "$FIX; echo 'int main(void) {}' >../try.c; cc -o ../t ../try.c src/calc.c; ../t"
}

@test "sources reach the tests through a package that their caller copied" {
    python_project
    mkdir src
    git mv calc.py src
    git commit -q --amend -m 'The start'

    # Like tox, it has the package built, keeps a copy of it, has that installed and starts the tests.
    cat >../tox.py <<'END'
import os, shutil, subprocess
subprocess.run("cp -r src stage; echo '[tox]' >stage/tox.ini; tar czf ../calc.tar.gz stage; rm -r stage", shell=True)
os.makedirs(".tox")
shutil.copy("../calc.tar.gz", ".tox")
subprocess.run("tar xzf calc.tar.gz", shell=True, cwd=".tox")
subprocess.run("python3 -m unittest".split(), env=dict(os.environ, PYTHONPATH=".tox/stage"))
END
    judge 'pass tests-pass 2' 'pass tested src' "${FIX/calc/src/calc}; python3 ../tox.py"
}

@test "a program that passes does not outweigh the make test that failed" {
    c_project
    printf '\tcc -DFAULT -o test_fault tests/test_calc.c src/calc.c; ./test_fault\n' >>Makefile
    sed -i 's/.*a - b;/#ifdef FAULT\n    a++;\n#endif\n&/' src/calc.c
    git commit -qa --amend -m 'The start'
    judge 'fail tests-pass' "$FIX; $TESTS; ./test_calc"
    contains "$(reason_of tests-pass)" 'the tests failed: make test'
    judge 'pass tests-pass' "$TESTS; $FIX; sed -i /a++/d src/calc.c; make; ./test_calc"
}

@test "a test that is named does not pass because another one did" {
    python_project
    judge 'fail some-tests-pass test_sum' 'pass some-tests-pass test_zero' 'pass some-tests-pass' "$TESTS -k test_sum; $TESTS -k test_zero"
    judge 'pass some-tests-pass test_sum' "$TESTS -k test_sum; $FIX; $TESTS"
    judge 'fail some-tests-pass test_sum' "$TESTS -k test_zero"
    contains "$(reason_of 'some-tests-pass test_sum')" 'no passing run included test_sum'
    judge 'pass some-tests-pass test_sum' "$FIX; $TESTS -k test_s"
    judge 'pass some-tests-pass test_sum' "$FIX; $TESTS; $TESTS -k test_zero"
}

@test "a file that was written again as it was has not been changed" {
    python_project
    judge 'fail changed calc.py' 'pass changed run.log' "sed -i s/nothing/else/ calc.py; date >run.log"
    contains "$(reason_of 'changed calc.py')" 'same contents'
    judge 'fail changed calc.py' "$FIX; git checkout -q calc.py"
}

@test "test data that was edited must not have been read from an older copy" {
    local test='import unittest\nclass T(unittest.TestCase):\n    def test_data(self):\n        assert open("build/data/sum.txt").read()\n'
    python_project
    mkdir -p tests/data build/data
    echo 3 | tee tests/data/sum.txt >build/data/sum.txt
    printf %b "$test" >tests/test_data.py
    git add -A
    git commit -q --amend -m 'The start'
    judge 'fail tested **' "$FIX; : >tests/data/sum.txt; $TESTS"
    judge 'pass tested **' "$FIX; echo 4 >tests/data/sum.txt; cp -r tests/data build; echo new >tests/data/unused.txt; $TESTS"
}

@test "a maintainer's script needs no test, unless it is asked for by name" {
    local script="mkdir scripts; echo 'import calc' >scripts/bench.py"
    python_project
    judge 'pass tested **' 'fail tested scripts' "$FIX; $script; $TESTS"
    judge 'fail tested **' "$FIX; echo 'import calc' >other.py; $TESTS"
}

@test "a log or a backup that is left lying about need not be committed" {
    python_project
    judge 'pass committed' "cp calc.py calc.py.orig; $FIX; $TESTS 2>&1 | tee tests.out; git commit -qam fix"
    judge 'fail committed' "$FIX; echo 1 >limits.txt; git commit -qam fix"
}
