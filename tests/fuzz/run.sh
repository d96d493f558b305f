#!/bin/bash
# run.sh TARGET [LIBFUZZER OPTION]...: fuzzes one parser from its seeds and earlier finds. What it learns stays in
# $BUILD/corpus, and a new find is left in $BUILD/finds; once it is fixed, move it to tests/fuzz/finds/TARGET.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=$1
mkdir -p "${CORPUS:=$BUILD/corpus}/$target" "$BUILD/finds"
log=$BUILD/finds/$target.log
shopt -s nullglob
# The decoders of contents reserve the window that a header declares, up to 4 GB, and touch only what they fill.
# So only their resident memory is limited. For any other parser, one such allocation is a fault.
largest_allocation_mb=2048
[ "$target" != content ] || largest_allocation_mb=4200
# libFuzzer puts values that the program compares into its inputs, addresses included. Without address space
# randomization and without rereading the corpus on a timer, a run with -seed can be repeated.
if ! setarch -R "$BUILD/tests/fuzz/$target" -max_len=16384 -entropic_scale_per_exec_time=1 -timeout=20 -reload=0 \
    -rss_limit_mb=2048 -malloc_limit_mb="$largest_allocation_mb" -artifact_prefix="$BUILD/finds/$target-" "${@:2}" \
    "$CORPUS/$target" tests/fuzz/*/"$target" >"$log" 2>&1; then
    grep -av '^#[0-9]' "$log" | tail -n 80
    exit 1
fi
echo "$target: $(tail -n 1 "$log"), $(grep -ao 'cov: [0-9]*' "$log" | tail -n 1)"
