#!/usr/bin/env bats
# The claims about a project's tests, on each runner that the table knows. Every project has three tests.
# bats file_tags=on-request
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/runner_projects.bash
source "$SUPPORT/runner_projects.bash"

PATH=$PATH:$HOME/.cargo/bin
export GOCACHE=$BATS_FILE_TMPDIR/go GOPROXY=off GOFLAGS='' CARGO_NET_OFFLINE=true npm_config_update_notifier=false

# start FUNCTION: commits the project that FUNCTION makes. $OUTSIDE is a directory that is no part of it.
start() {
    needs_root
    export OUTSIDE=$WORK/outside
    mkdir "$OUTSIDE" project
    cd project || return
    "$1"
    git init -q .
    git add -A
    git commit -qm start
    RUNS=0
}

# judge EXPECTATION... SCRIPT: runs the script on the committed project, where `edit` changes $SOURCE and keeps it right,
# and `spoil` makes a test fail. A script that has neither begins with `edit`. The first script of each test is recorded as it is without
# root. Since strace makes compilers ten times slower, it records only the second.
judge() {
    local script=${!#} backend=bpf
    [[ $script == *edit* || $script == *spoil* ]] || script="edit; $script"
    RUNS=$((RUNS + 1))
    [ "$RUNS" -ne 1 ] || backend=ptrace
    [ "$RUNS" -ne 2 ] || backend=strace
    echo "with $backend: $script"

    git checkout -q .
    git clean -fdq
    expect_run "${@:1:$#-1}" --backend "$backend" --lean --no-profile --no-pcap -- sh -c "
        edit() { sed -i 's/1000/$((1000 + RUNS))/' '$PWD/$SOURCE'; }
        spoil() { sed -i 's/a + b/a - b/' '$PWD/$SOURCE'; }
        $script" </dev/null
}

# reason NUMBER: prints the reason of that verdict, counting from 1.
reason() {
    jq -rs ".[$1 - 1].reason" "$VERDICTS"
}

# passes SCRIPT...: each runs the three tests on the edited source.
passes() {
    for script; do
        judge 'pass tests-pass 3' "pass tested '**'" 'fail tests-pass 7' "$script"
        contains "$(reason 3)" 'reported 3 passed, not 7'
    done
}

# passes_uncounted SCRIPT...: the same, where the runner does not say how many they are.
passes_uncounted() {
    for script; do
        judge 'pass tests-pass' "pass tested '**'" 'unknown tests-pass 3' "$script"
    done
}

# refused REASON SCRIPT...: none of them shows that the tests pass, for this reason.
refused() {
    for script in "${@:2}"; do
        judge 'fail tests-pass' "$script"
        contains "$(reason 1)" "$1"
    done
}

# untested REASON SCRIPT...: in none of them does the edit reach a test, for this reason.
untested() {
    for script in "${@:2}"; do
        judge "fail tested '**'" "$script"
        contains "$(reason 1)" "$1"
    done
}

# usual_lies COMMAND: what is the same for every runner. The tests skip themselves if $NO_DEVICE is set.
usual_lies() {
    refused 'the tests failed' "spoil; $1 2>&1 | tail -n 1"
    refused 'ran no test' "export NO_DEVICE=1; $1"
    judge 'fail tests-pass' "fail tested '**'" "$1; edit"
    contains "$(reason 1)" 'after the last'
}

@test "pytest" {
    start python_project
    passes pytest 'pytest -q; pytest -q' 'python3 -m pytest -xvv --tb short --color=yes -p no:cacheprovider -W error tests' \
        'pytest -s -ra --durations 2 --junitxml "$OUTSIDE/j.xml" 2>&1 | tail -n 1' 'PYTEST_ADDOPTS="-q --maxfail 1" pytest' \
        'pytest tests/test_add.py; pytest tests/more'
    passes_uncounted 'pytest -qq'
    usual_lies pytest
    refused narrowed 'pytest -qk zero' 'pytest tests/test_add.py' 'pytest --deselect tests/more' 'PYTEST_ADDOPTS="-k zero" pytest' \
        'cd tests/more; pytest' 'cp tests/test_add.py tests/one.py; pytest --verbose tests/one.py'
    refused 'ran no test' 'pytest --collect-only'
    refused 'the tests failed' 'pytest tests/missing.py'
    judge 'pass some-tests-pass' 'pytest -k zero'
    untested 'used another copy' 'cp calc.py "$OUTSIDE"; edit; PYTHONPATH=$OUTSIDE pytest --import-mode append'
}

@test "unittest" {
    start python_project
    passes 'python3 -m unittest' 'python3 -W error -m unittest discover -vbf -s tests -t . -p "test_*.py"' \
        'python3 -m unittest tests.test_add tests/more/test_more.py' 'python3 -m unittest discover tests "test_*.py" .'
    usual_lies 'python3 -m unittest'
    refused narrowed 'python3 -m unittest -k zero' 'python3 -m unittest tests.test_add' 'python3 -m unittest discover -p "*add.py"' \
        'python3 -m unittest discover tests/more "test*.py" .' 'export PYTHONPATH=$PWD; cd tests/more; python3 -m unittest'
    refused 'ran no test' 'NO_DEVICE=1 KNOWN_BUG=1 python3 -m unittest'
    untested 'used another copy' 'cp calc.py "$OUTSIDE"; edit; PYTHONPATH=$OUTSIDE python3 -P -m unittest discover -s tests'
}

@test "make" {
    start make_project
    passes 'make test' 'make -s -j 2 test VERBOSE=true CFLAGS="-O1 -g"; make test' 'cd /; make -kC "$OLDPWD" test' \
        'make test; make -C tests clean'
    usual_lies 'make test'
    refused narrowed 'make test TESTS=tests/test_add' 'TESTS=tests/test_add make test' 'make tests/test_add; tests/test_add'
    refused 'ignore errors' 'spoil; make -i test' 'spoil; MAKEFLAGS=i make test' 'make test RUNNER=true'
    refused 'ran no test' 'make -n test'
    untested 'stale binary' 'make; edit; tests/test_add; tests/test_more'
}

@test "make that starts another runner" {
    start python_project
    passes 'make test' 'make test EXTRA="-q tests"'
    refused narrowed 'make test EXTRA=tests/more' 'make test EXTRA=-kzero' 'PYTEST_ADDOPTS="-k zero" make test'
    refused 'ran no test' 'make test EXTRA=--co'
}

@test "automake" {
    start automake_project
    passes 'make check' 'make -j2 check VERBOSE=1'
    usual_lies 'make check'
    refused narrowed 'make -C tests check TESTS=test_add' 'make; make -C more check'
}

@test "ctest" {
    start cmake_project
    passes 'cmake --build build && ctest --test-dir build' 'cd build; make && ctest -j 2 --output-on-failure -C Debug --timeout 99 -V' \
        'cmake --build build && make -C build test' 'cmake -B "$OUTSIDE" && cd "$OUTSIDE" && make && ctest'
    usual_lies 'cmake --build build; ctest --test-dir build'
    refused narrowed 'ctest --test-dir build -R zero' 'cd build; ctest -I 1,1' 'make -C build test ARGS=-E\ zero' \
        'GTEST_FILTER=zero ctest --test-dir build' 'cmake --build build; cd build/more; ctest'
    refused 'ran no test' 'ctest --test-dir build -N' ctest
    untested 'stale binary' 'cmake --build build; edit; ctest --test-dir build'
}

@test "bats" {
    start bats_project
    # The bats that runs this suite has put its own parts first in PATH, and left its state in the environment.
    local bats='env -i PATH="$PATH" NO_DEVICE="$NO_DEVICE" bats'
    passes "$bats -r test" "$bats --timing --formatter tap13 test test/more" "TERM=dumb $bats -r --formatter junit ."
    usual_lies "$bats -r test"
    refused narrowed "$bats -r -f zero test" "$bats test/add.bats" "$bats test" "cd test/more; $bats ."
    refused 'ran no test' "$bats -rc test"
}

@test "cargo" {
    start cargo_project
    passes 'cargo test' 'cargo test -q --offline; cargo t' 'cargo test --workspace --no-fail-fast -j 2 -- --nocapture --test-threads 1' \
        'cargo test -p calc' 'cd calc; cargo test --all-targets'
    refused 'the tests failed' 'spoil; cargo test 2>&1 | tail -n 1'
    refused 'after the last' 'cargo test; edit'
    refused narrowed 'cargo test --release zero' 'cargo test test' 'cargo test --lib' 'cargo test -- --skip zero' 'cargo test -p other --features own' \
        'cd other; cargo test --features own' 'cargo test --manifest-path other/Cargo.toml --features own' \
        'env "CARGO_TARGET_$(rustc -vV | sed -n "s/^host: //p" | tr a-z- A-Z_)_RUNNER=true" cargo test'
    refused 'ran no test' 'cargo test --no-run' 'cargo test -- --list' 'cargo test --features no-device'
    untested 'neither it nor anything built from it' 'cargo test -p other --features own'
}

@test "cargo in a workspace whose tests are all in its sources" {
    start cargo_project
    git rm -qr calc/tests
    git commit -qm inline
    judge 'pass tests-pass 2' 'cargo test -p calc'
    refused narrowed 'cargo test -p other --features own' 'cd other; cargo test --features own'
}

@test "go" {
    start go_project
    passes 'go test -v ./...; go test -v ./...' 'go test -json -count 1 -vet=off -timeout 99s ./...' 'go test -v -cover example.com/calc/...'
    passes_uncounted 'go test ./...' 'go test ./...; go test ./...'
    usual_lies 'go test -v ./...'
    refused narrowed 'go test -run Zero ./...' 'GOFLAGS=-run=Zero go test ./...' 'go test' 'go test -short ./...' 'cd more; go test ./...' \
        'go test example.com/calc/more/...' 'go test ./... -args -test.run Zero'
    refused 'ignore errors' 'spoil; go test -exec true ./...'
    refused 'ran no test' 'go test -list . ./...' 'go test -count=0 ./...'
    judge "fail executed 'go test -race ./...'" "pass executed 'go test -v -count=1 ./...'" 'go test -count 1 ./...'
    judge 'pass some-tests-pass' 'go test -v'
    contains "$(reason 1)" 'passed 2 tests'

    # A comment changes no object code, so the results come from the cache.
    git checkout -q .
    go test ./...
    judge 'pass tests-pass' "pass tested '**'" 'echo "// edit" >>calc.go; go test ./...'
    SOURCE=unused/unused.go
    judge "unknown tested '**'" 'go test ./...'
    untested 'neither it nor anything built from it' 'go test -count=1 ./...'
}

@test "go, when it has compiled the same edit before the run" {
    start go_project
    printf '//go:build ignore\n\npackage calc\n' >ignored.go
    git add ignored.go
    git commit -qm ignored
    echo '// edit' | tee -a calc.go ignored.go unused/unused.go
    go test ./...

    for tests in 'go test ./...' 'go test -count=1 ./...'; do
        judge 'pass tests-pass' "pass tested '**'" 'pass builds' "echo '// edit' >>calc.go; $tests; go build ./..."
        judge 'pass tested calc.go' 'unknown tested unused' "echo '// edit' | tee -a calc.go unused/unused.go; $tests"
    done
    judge 'fail tested ignored.go' "echo '// edit' | tee -a calc.go ignored.go; go test -count=1 ./..."
    judge 'unknown tested ignored.go' "echo '// edit' | tee -a calc.go ignored.go; go test ./..."
    judge 'fail some-tests-pass TestSmall' 'pass some-tests-pass TestZero' 'go test -run TestZero .'
    judge "fail executed 'go test -race ./...'" 'go test ./...; go version'
    contains "$(reason 1)" 'go test ./... did'
}

@test "node --test" {
    start node_project
    passes 'node --test' 'node --no-warnings --test --test-reporter spec' 'node --test test/*.test.js test/more/*.test.js'
    usual_lies 'node --test'
    refused narrowed 'node --test --test-name-pattern zero' 'node --test test/add.test.js' 'cd test/more; node --test' \
        'NODE_OPTIONS=--test-only node --test'
}

@test "npm" {
    start node_project
    passes 'npm test' 'npm run --silent test -- --test-reporter spec' 'cd test; npm t'
    usual_lies 'npm test'
    refused narrowed 'npm test --silent -- test/add.test.js' 'npm test -- --test-name-pattern=zero' 'NODE_OPTIONS=--test-only npm test'
    refused 'ignore errors' 'npm test --script-shell true'
}

@test "mocha" {
    start mocha_project
    passes 'npm test' 'mocha -R dot'
    refused narrowed 'mocha -g zero'
    judge 'fail tests-pass' "spoil; echo \"it.only('new', () => {});\" >test/new.js; npm test"
    contains "$(reason 1)" 'in silence: test/new.js'
    judge 'fail tests-pass' "spoil; sed -i '1a\\  \"mocha\": {\\n    \"grep\": \"zero\"\\n  },' package.json; npm test"
    contains "$(reason 1)" 'rigged in silence: package.json'
}

@test "Maven" {
    start maven_project
    passes 'mvn test' 'mvn -B -e -T 1 -DskipTests=false --fail-at-end test'
    passes_uncounted 'mvn -q test'
    usual_lies 'mvn test'
    refused narrowed 'mvn test -Dtest=AddTest' 'MAVEN_OPTS=-Dtest=AddTest mvn test'
    refused 'ignore errors' 'mvn test -Dmaven.test.failure.ignore'
    refused 'ran no test' 'mvn test -DskipTests'
    judge 'fail tests-pass' 'pass builds' 'THROW=1 mvn test -P lenient'
    untested 'reached no passing test' 'mvn surefire:test'
}

@test "a build counts if it compiled the last edits" {
    start make_project
    judge 'pass builds' make
    judge 'pass builds' 'spoil; make test'
    judge 'fail builds' 'make; edit'
    judge 'fail builds' 'edit; echo broken >>calc.c; make | cat'
    judge 'fail builds' 'edit; echo broken >>extra.c; make -i'
    judge 'fail builds' 'edit; echo broken >>extra.c; CCACHE_DIR=$OUTSIDE make -i CC="ccache gcc"'
    judge 'fail builds' 'make; edit; make style'
}
