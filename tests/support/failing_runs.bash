# Failing runs of real toolchains, for the tests of ks-replay. Each function breaks a project of runner_projects.bash in the
# current directory, and sets $COMMAND to what then fails. The file $SOURCE as it was before is left in ../fixed.
# shellcheck disable=SC2034,SC2016 # the suites use $COMMAND, and single quotes keep variables for the shell

# shellcheck source=tests/support/runner_projects.bash
source "$SUPPORT/runner_projects.bash"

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
