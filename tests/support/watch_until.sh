#!/bin/bash
# watch_until.sh CONDITION: runs ks-watch until a shell command succeeds, or for a minute (ten under emulation).
ks-watch --duration "60${GUEST:+0}s" &
watcher=$!
until eval "$1" &>/dev/null; do
    kill -0 "$watcher" || exit 1
    sleep 0.2
done
kill "$watcher"
wait "$watcher"
