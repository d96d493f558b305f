#!/usr/bin/env bats
# What each released version of the formats stored, in fixtures/VERSION. Those files never change, and every later release
# must read them whole. It may say more than is expected there, and word it otherwise.
# shellcheck disable=SC2016 # single quotes keep variables for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# has_all_of EXPECTED: each object on standard input has the keys and values of the one in its place there.
has_all_of() {
    jq -es --slurpfile expected "$1" '. as $got | length == ($expected | length) and length > 0 and
        all($expected | keys[]; . as $i | $got[$i] + $expected[$i] == $got[$i])' >/dev/null
}

@test "streams and bundles give their events, also through a filter" {
    for expected in "$ROOT"/tests/fixtures/*/expected/*.ks[be].jsonl; do
        stored=${expected/expected\//}
        echo "${stored%.jsonl}"
        ks-cat --format json "${stored%.jsonl}" | has_all_of "$expected"
        ks-cat --format events "${stored%.jsonl}" | ks-cat --format json | has_all_of "$expected"
    done
    run -1 has_all_of "$expected" < <(sed '1s/"type":"/&x/' "$expected")
}

@test "bundles keep their verdicts, signatures and attachments" {
    for version in "$ROOT"/tests/fixtures/[0-9]*; do
        run -1 ks-verify --format json "$version/run.ksb"
        has_all_of "$version/expected/verdicts.jsonl" <<<"$output"
        ks-bundle --verify "$version/key.pub" "$version/signed.ksb"
        ks-bundle --unpack "${version##*/}" "$version/signed.ksb"
        same "$(cat "${version##*/}/attachments/note.txt")" note
    done
}

@test "databases keep their rows when this release has written to them, and answer" {
    for version in "$ROOT"/tests/fixtures/[0-9]*; do
        cp "$version/signals.db" a.db
        telemetry 'two 0 1 0 7 1 9 calm' | ks-signal --db a.db --keep 100000h >/dev/null
        for table in $(jq -r .table "$version/expected/signals.db.jsonl" | uniq); do
            sqlite3 -json a.db "SELECT '$table' AS 'table', * FROM $table" | jq -c '.[] | select(.host != "two")'
        done | has_all_of "$version/expected/signals.db.jsonl"
        contains "$(ks-ask --db a.db 'What changed?')" 'hog (pid 8)'
        contains "$(ks-agent --db a.db --list)" 'renice of hog'
        contains "$(ks-agent --db a.db --undo 1)" 'before this boot'
        rm a.db*
    done
}

@test "packs give the events of their index" {
    for version in "$ROOT"/tests/fixtures/[0-9]*; do
        ks-bundle --unpack "${version##*/}" "$version/packed.ksb"
        ks-cat --format json "${version##*/}/pack/index.kse" | has_all_of "$version/expected/packed.index.jsonl"
    done
}

# The output has a file's contents, standard input, a reading of the clock and random bytes.
@test "packs replay with the same output" {
    [ "$(uname -m)" = x86_64 ] || skip "the fixtures were recorded on x86-64"
    for version in "$ROOT"/tests/fixtures/[0-9]*; do
        run -0 ks-replay "$version/packed.ksb"
        same "$(head -n 4 <<<"$output")" "$(cat "$version/expected/packed.output")"
        contains "${lines[4]}" REPRODUCED
    done
}
