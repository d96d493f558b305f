#!/bin/bash
# Runs each variant of the backup client under ks-run, judges them all by one claims file, and shows a prompt.
# Usage: demo.sh BUILD_DIRECTORY [VARIANT]...
set -euo pipefail

here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
shift
variants=("$@")
if [ $# -eq 0 ]; then
    variants=(correct no-backup partial-write wrong-destination wrong-address no-encryption no-compression retry-spam memory-leak)
fi
privileged=()
if [ "$(id -u)" -ne 0 ]; then
    echo "Recording needs root, so ks-run is called through sudo. The client itself runs as you."
    privileged=(sudo)
fi

work=$(mktemp -d)
coproc server { exec "$build/examples/backup-server"; }
server_pid=$!
trap 'kill "$server_pid"; rm -rf "$work"' EXIT
read -r port <&"${server[0]}"
cd "$work"
awk 'BEGIN { srand(1); while (n++ < 200000) printf "%d,customer-%d,%.2f,paid by card on day %d\n", n, rand() * 1e6, rand() * 900, rand() * 365 }' >all.csv
head -c 10M <(cat all.csv all.csv) >ledger.csv

wrong=0
for variant in "${variants[@]}"; do
    rm -rf out
    mkdir out
    status=0
    "${privileged[@]}" "$build/bin/ks-run" -o "$variant.ksb" --claims "$here/backup.claims" \
        -D SRC=ledger.csv -D DST=out/ledger.csv -D "SERVER=127.0.0.1:$port" -- \
        "$build/examples/backup" --variant "$variant" --server "127.0.0.1:$port" ledger.csv out/ledger.csv >report || status=$?
    printf '\n%s logs "%s"; %s\n' "$variant" "$(grep -m1 '^backup ' report)" "$(grep '^[0-9]* claims' report)"
    grep -A1 --no-group-separator -E '^(FAIL|UNKNOWN)' report | sed 's/^/  /' || true
    [ "$status" -eq "$([ "$variant" = correct ] && echo 0 || echo 1)" ] || wrong=1
done

if [ -e no-compression.ksb ]; then
    printf '\nWhat ks-prompt tells the agent that wrote no-compression:\n\n'
    "$build/bin/ks-prompt" no-compression.ksb
fi
exit "$wrong"
