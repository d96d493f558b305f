# Failing runs of real toolchains, for the tests of ks-replay. Each function breaks a project of runner_projects.bash in the
# current directory, and sets $COMMAND to what then fails. The file $SOURCE as it was before is left in ../fixed.
# shellcheck disable=SC2034,SC2016 # the suites use $COMMAND, and single quotes keep variables for the shell

# shellcheck source=tests/support/runner_projects.bash
source "$SUPPORT/runner_projects.bash"

PATH=$PATH:$HOME/.cargo/bin
export CARGO_NET_OFFLINE=true npm_config_update_notifier=false GOPROXY=off GOFLAGS=''
unset PYTHONDONTWRITEBYTECODE

break_source() {
    cp "$SOURCE" ../fixed
    sed -i 's/a + b/a - b/' "$SOURCE"
}

failing_make() {
    make_project
    COMMAND='make -j2 test'
    break_source
}

failing_pytest() {
    python_project
    COMMAND=pytest
    break_source
}

failing_node() {
    node_project
    COMMAND='node --test'
    break_source
}

failing_cargo() {
    cargo_project
    COMMAND='cargo test'
    break_source
}

failing_script() {
    SOURCE=sum.awk
    put sum.awk '{ a = total; b = $2; total = a + b } END { print total }'
    put data/first.csv 'pears 3' 'apples 4'
    put data/second.csv 'plums 5'
    put release.sh '#!/bin/bash' 'set -euo pipefail' 'scratch=$(mktemp -d)' 'find data -name "*.csv" | xargs cat | sort >"$scratch/all"' \
        'mkdir dist' 'cp -r data "$scratch/all" dist' 'tar czf "dist-$(date +%s).tar.gz" dist' 'sha256sum dist-*' \
        'total=$(awk -f sum.awk "$scratch/all")' 'rm -r "$scratch"' '[ "$total" = 12 ] || { echo "$total is wrong" >&2; exit 1; }'
    chmod +x release.sh
    COMMAND=./release.sh
    break_source
}

failing_npm() {
    failing_node
    COMMAND='npm test'
}

failing_mocha() {
    mocha_project
    COMMAND=mocha
    break_source
}

failing_go() {
    go_project
    export GOCACHE=$OUTSIDE/go
    go test ./...
    COMMAND='go test ./...'
    break_source
}

failing_cmake() {
    cmake_project
    rm -r build
    COMMAND='cmake -G Ninja -B build && ninja -C build && cd build && ctest -j2'
    break_source
}

failing_automake() {
    automake_project
    make distclean
    COMMAND='./configure && make check'
    break_source
}

failing_maven() {
    maven_project
    COMMAND='mvn -B test'
    break_source
}

failing_bats() {
    bats_project
    COMMAND='bats -r test'
    break_source
}

failing_by_chance() {
    SOURCE=test_shuffle.py
    put "$SOURCE" 'import random, unittest' 'class Shuffle(unittest.TestCase):' '    def test_moves_the_first(self):' \
        '        self.assertNotEqual(random.sample(range(20), 20)[0], 0)'
    COMMAND='python3 -m unittest' ATTEMPTS=400
    cp "$SOURCE" ../fixed
}

# It fails in one second of every ten.
failing_at_a_time() {
    SOURCE=test_clock.py
    put "$SOURCE" 'import datetime, unittest' 'class Clock(unittest.TestCase):' '    def test_next_second(self):' \
        '        self.assertLess(datetime.datetime.now().second % 10 + 1, 10)'
    COMMAND='python3 -m unittest' ATTEMPTS=400
    cp "$SOURCE" ../fixed
}

# record_failure NAME: makes the project of failing_NAME, and records it into $WORK/run.ksb until it fails with the status
# $FAILED. Then the project is removed, so that a replay can have it only from the bundle.
record_failure() {
    local ATTEMPTS=1
    export OUTSIDE=$WORK/outside npm_config_cache=$WORK/outside/npm
    mkdir -p "$OUTSIDE" "$WORK/project"
    cd "$WORK/project" || return
    "failing_$1" >/dev/null

    for ((FAILED = 0; !FAILED && ATTEMPTS; ATTEMPTS--)); do
        ks-run --pack -o ../run.ksb -- sh -c "$COMMAND" </dev/null &>../recorded || FAILED=$?
    done
    cd "$WORK" || return
    rm -rf project outside
    [ "$FAILED" -gt 0 ]
}
