#!/bin/bash
# run.sh TARGET [LIBFUZZER OPTION]...: fuzzes one parser from its seeds and earlier finds. What it learns stays in
# $BUILD/corpus, and a new find is left in $BUILD/finds; once it is fixed, move it to tests/fuzz/finds/TARGET.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=$1
mkdir -p "${CORPUS:=$BUILD/corpus}/$target" "$BUILD/finds"
log=$BUILD/finds/$target.log
shopt -s nullglob
if ! "$BUILD/tests/fuzz/$target" -max_len=16384 -entropic_scale_per_exec_time=1 -timeout=20 -rss_limit_mb=2048 -artifact_prefix="$BUILD/finds/$target-" "${@:2}" \
    "$CORPUS/$target" tests/fuzz/*/"$target" >"$log" 2>&1; then
    grep -av '^#[0-9]' "$log" | tail -n 80
    exit 1
fi
echo "$target: $(tail -n 1 "$log"), $(grep -ao 'cov: [0-9]*' "$log" | tail -n 1)"
