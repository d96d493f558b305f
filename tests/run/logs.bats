#!/usr/bin/env bats
# ks-run --log keeps the lines of a log that is rotated during the run.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Runs a shell command after an earlier run has left lines in the log and in a rotated file.
run_logged() {
    echo earlier >app.log
    echo ancient >app.log.99
    touch -d yesterday app.log.99
    run -0 ks-run -o r.ksb --log app.log -- sh -c "$1"
}

logged() {
    query r.ksb 'map(select(.type == "log").message) | join(" ")'
}

@test "no line is lost from a log that is renamed many times and fast" {
    run_logged 'for n in $(seq 40); do echo $n >>app.log; mv app.log app.log.$n; done; echo last >>app.log'
    same "$(logged)" "$(seq 40 | xargs) last"
    same "$output" ''
}

@test "no line is lost from a log that is copied and truncated" {
    run_logged 'for n in 1 2 3; do echo $n >>app.log; cp app.log app.log.$n; : >app.log; done; echo last >>app.log'
    same "$(logged)" '1 2 3 last'
}

@test "no line is lost from a log that is renamed and compressed while its writer still has it open" {
    run_logged 'exec 4>>app.log; echo first >&4; mv app.log app.log.1; echo second >&4; gzip app.log.1; echo last >>app.log'
    same "$(logged)" 'first second last'
}

@test "no line is lost from a log that Python's RotatingFileHandler rotates" {
    run_logged 'python3 -c "import logging.handlers as h, logging
logging.basicConfig(handlers=[h.RotatingFileHandler(\"app.log\", maxBytes=500, backupCount=20)], format=\"%(message)s\")
for n in range(1, 1001): logging.error(n)"'
    same "$(logged)" "$(seq 1000 | xargs)"
}

@test "no line is lost from a log whose name becomes a link to the current file" {
    run_logged 'echo first >>app.log; echo second >app-2.log; ln -sf app-2.log app.log'
    same "$(logged | xargs -n 1 | sort | xargs)" 'first second'
}

@test "--log merges JSON and text lines at their own times" {
    needs_root
    echo 'from an earlier run' >app.log
    ks-run -o r.ksb --log app.log --log app.jsonl -- python3 -c 'import json, time
buffered = open("app.jsonl", "w")
print(json.dumps({"ts": time.time(), "level": "info", "msg": "starting"}), file=buffered)
time.sleep(0.05); open("work", "w"); time.sleep(0.05)
print("ERROR without a time", file=open("app.log", "a"), flush=True); time.sleep(0.05); buffered.close()'
    same "$(query r.ksb 'map(select(.type == "log" or (.type == "open" and (.path | endswith("/work")))) | [.level, .message])')" \
        '[["info","starting"],[null,null],["ERROR","ERROR without a time"]]'
    ks-cat r.ksb | sort -c -s -k1,1
}
