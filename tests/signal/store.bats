#!/usr/bin/env bats
# The database of ks-signal.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the database is read while it is written, is intact after kill -9, and then drops rows older than --keep" {
    mkfifo stream
    background ks-signal --db signals.db -o /dev/null stream
    exec 5>stream
    overloaded "x'); DROP TABLE signals; --" 400 >&5
    eventually sh -c '[ "$(sqlite3 signals.db "SELECT count(cleared) FROM signals")" = 1 ] && sqlite3 signals.db "SELECT * FROM baselines" | grep -q cpu_saturation'
    kill -KILL "$PID"
    wait "$PID" || true
    exec 5>&-
    same "$(sqlite3 signals.db 'PRAGMA integrity_check; PRAGMA journal_mode; PRAGMA user_version; SELECT culprit, pid FROM signals' | tr '\n' ' ')" "ok wal 1 x'); DROP TABLE signals; --|8 "
    same "$(sqlite3 signals.db "SELECT max(most) FROM history WHERE metric = 'cpu_waiting_tasks'")" 9.0
    telemetry 'one 90000 4 0 7 1 9 calm' | ks-signal --db signals.db --keep 1h -o /dev/null
    same "$(sqlite3 signals.db 'SELECT count(*) FROM signals; SELECT count(DISTINCT minute) FROM history' | xargs)" '0 1'
}

@test "a locked database holds nothing up and loses nothing" {
    telemetry 'one 0 4 0 7 1 9 calm' | ks-signal --db signals.db -o /dev/null
    background python3 -c 'import sqlite3, time; held = sqlite3.connect("signals.db"); held.execute("BEGIN EXCLUSIVE"); open("locked", "w"); time.sleep(600)'
    holder=$PID
    eventually test -e locked
    overloaded >in.kse
    background ks-signal --db signals.db --format json -o out.json in.kse
    eventually grep -q cleared out.json
    kill "$holder"
    wait "$PID"
    same "$(sqlite3 signals.db 'SELECT count(cleared) FROM signals')" 1
}

@test "a database that cannot grow is an error, and the signals are still printed" {
    overloaded >in.kse
    run -2 bash -c 'ulimit -f 8; ks-signal --db full.db --format text in.kse'
    contains "$output" 'cleared cpu_saturation'
}

@test "another program's database is refused and left alone" {
    overloaded >in.kse
    sqlite3 other.db 'CREATE TABLE theirs (x)'
    run -2 ks-signal --db other.db --format text in.kse
    same "$(sqlite3 other.db .tables)" theirs
}
