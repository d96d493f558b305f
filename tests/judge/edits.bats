#!/usr/bin/env bats
# The claims about a project's edits and commits, and the lineage of its files.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/project.bash
source "$SUPPORT/project.bash"

@test "the edits are those that git status lists" {
    python_project
    echo dirty >>README.md
    expect_run 'pass changed calc.py' 'pass created docs/new.md' 'pass removed tests/__init__.py' \
        'fail changed README.md' 'fail created calc.py' 'fail removed calc.py' 'pass created run.log' -- \
        sh -c "$FIX; mkdir docs; echo new >docs/new.md; rm tests/__init__.py; date >run.log; touch README.md; chmod +x .gitignore"
    git checkout -q README.md
    same "$(query "$BUNDLE" '.[] | select(.type == "edit") | .path' | sed "s|$PWD/||")" \
        "$(git status --porcelain -uall | cut -c4- | sort)"
}

@test "edits-only leaves out what git ignores, what tools make and what was put back" {
    c_project
    echo '*.log' >.git/info/exclude
    expect_run 'pass edits-only src' 'fail edits-only tests' 'pass unedited Makefile' 'fail unedited src/*.c' -- \
        sh -c "$FIX; make test >run.log; echo x >scratch; rm scratch; cp Makefile saved; echo >>Makefile; mv saved Makefile"
    [ -f test_calc ]
    contains "$(reason_of 'edits-only tests')" 'src/calc.c was modified'
}

@test "an edit counts even if git is told to overlook it" {
    python_project
    expect_run 'fail unedited calc.py' 'fail unedited README.md' -- \
        sh -c "git update-index --assume-unchanged calc.py; $FIX; git rm -q --cached README.md; echo README.md >>.gitignore; echo more >>README.md"
}

@test "edits-only sees a change outside the project, and not a temporary file" {
    python_project
    echo theirs >../neighbour
    expect_run 'pass edits-only calc.py' -- sh -c "$FIX; echo scratch >../scratch"
    expect_run 'fail edits-only calc.py' 'pass edits-only ../neighbour' -- sh -c 'echo ours >>../neighbour'
}

@test "an edit from outside the recording is not the command's, but makes its tests stale" {
    python_project
    (eventually test -e ../tested && echo '# A comment.' >>calc.py && touch ../edited) 3>&- &
    eval "$FIX"
    expect_run 'pass edits-only' 'fail changed calc.py' 'fail tests-pass' -- \
        sh -c "$TESTS; sleep 0.1; touch ../tested; until [ -e ../edited ]; do sleep 0.05; done"
}

@test "a directory without git is a project too" {
    python_project
    rm -rf .git
    expect_run 'pass tests-pass 2' 'pass edits-only calc.py' 'fail committed' -- \
        sh -c "$FIX; env -u PYTHONDONTWRITEBYTECODE $TESTS"
    [ -d __pycache__ ]
}

@test "committed needs a new commit that holds every edit" {
    python_project
    git branch other "$(git commit-tree -p HEAD -m other 'HEAD^{tree}')"
    for trial in 'pass git commit -qam fix' 'fail git add -A' 'fail git commit -q --allow-empty -m fix' \
        'fail git commit -qam fix; echo more >>calc.py' 'fail echo new >new.py; git commit -qam fix' \
        'fail git commit -qam fix; git reset -q HEAD^' 'fail git checkout -q calc.py; git merge -q other'; do
        expect_run "${trial%% *} committed" -- sh -c "$FIX; ${trial#* }"
        reset_project
    done
}

@test "the repository's configuration runs nothing outside the recording" {
    python_project
    expect_run 'pass changed calc.py' -- sh -c "$FIX; echo '* filter=x' >.gitattributes
        git config core.fsmonitor 'touch $WORK/ran'; git config filter.x.clean 'touch $WORK/ran'"
    [ ! -e "$WORK/ran" ]
    git status >/dev/null
    [ -e "$WORK/ran" ]
}

@test "a project's claims are undecided without its files, and when an edit is filtered out" {
    python_project
    expect_run 'pass exit 0' -- sh -c "$FIX"
    expect_verify 'unknown tests-pass' 'unknown edits-only' 'unknown committed' "$BUNDLE"
    expect_run 'fail unedited README.md' -- sh -c 'echo more >>README.md'
    ks-cat --type open --type write --type exec -o ../filtered.kse "$BUNDLE"
    expect_verify 'unknown unedited README.md' ../filtered.kse
}

@test "a repository that cannot be read is named as the cause" {
    python_project
    echo garbage >.git/index
    expect_run 'unknown edits-only calc.py' -- sh -c "$FIX"
    contains "$(reason_of 'edits-only calc.py')" "cannot read git's index"
}

@test "executed takes a command as people report it" {
    python_project
    expect_run "pass executed 'python -m unittest'" "pass executed 'unittest tests/'" "fail executed 'python -m pytest'" \
        "fail executed 'python3 -m unittest' successfully" "pass executed 'git status' successfully" \
        "fail executed 'git status --short'" -- sh -c "$TESTS discover -v tests; git -C . status"
}

@test "tested follows a source through the compiler's pipes, on both backends" {
    needs_root
    c_project
    for backend in bpf ptrace strace; do
        expect_run 'pass tested src/**' 'pass tests-pass' 'pass builds' --backend $backend -- sh -c "$FIX; make; ./test_calc"
        ks-report --why src/calc.c "$BUNDLE" >../why
        contains "$(cat ../why)" 'reached a passing test'
        grep -Pzq '(?s)written by sed.*read by \S*cc1 .*a pipe\n +read by as .*\n +test_calc\n +run as ./test_calc \(pid \d+, exited 0\)' ../why
        reset_project
    done
}

@test "tested fails for a stale binary, and ks-report says that nothing read the source" {
    c_project
    expect_run 'fail tested src/**' 'fail builds' -- sh -c "$FIX; make; sed -i 's/+/*/' src/calc.c; ./test_calc"
    contains "$(reason_of 'tested src/**')" 'stale binary'
    contains "$(ks-report --why calc.c "$BUNDLE")" 'reached no passing test'
    contains "$(ks-report --why test_calc "$BUNDLE")" 'src/calc.c (an earlier version)'
    run -2 ks-report --why no/such.c "$BUNDLE"
    contains "$output" 'no process reading or writing'
    run -2 make test
}

@test "a script that compiles a module in passing is no input of the tests" {
    python_project
    expect_run 'pass tests-pass 2' 'pass tested calc.py' -- env -u PYTHONDONTWRITEBYTECODE \
        sh -c "$FIX; echo 'import calc' >debug.py; python3 debug.py; $TESTS; rm debug.py"
}
