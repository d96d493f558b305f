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
    local cut="exec 5> >(true); wait \$!; $TESTS -v 2>&5"
    python_project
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
