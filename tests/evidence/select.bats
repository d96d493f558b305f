#!/usr/bin/env bats
# The filters of ks-cat.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# bats test_tags=native
@test "ks-cat selects by type, path, pid and time" {
    needs_root
    ks-record -o r.kse -- sh -c 'cat /etc/passwd >first; sleep 0.5; : >second'
    opened() { ks-cat -t open --format json "$@" r.kse | jq -r .path | sed "s|$WORK/||" | sort -u | xargs; }
    same "$(opened --path '/etc/pass*' --path second)" '/etc/passwd second'
    middle=$(query r.kse '.[] | select(.type == "exec" and .argv[0] == "sleep").time')
    same "$(opened --path "$WORK/*" --until "$middle")" first
    start=$(query r.kse 'map(.time // empty)[0]')
    same "$(opened --path "$WORK/*" --since "$((($(date -d "$middle" +%s%N) - $(date -d "$start" +%s%N)) / 1000000 + 250))ms")" second
    same "$(opened --path /etc/passwd --path second --pid "$(query r.kse '.[] | select(.type == "run").pid')")" second
}

# bats test_tags=native
@test "a mistyped event type gets a suggestion" {
    cp "$ROOT/tests/fuzz/seeds/stream/flows.kse" r.kse
    run -2 ks-cat --type opne r.kse
    contains "$output" "did you mean 'open'"
}
