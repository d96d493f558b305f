#!/bin/bash
# bare_replay.sh DIRECTORY OPTIONS...: replays DIRECTORY/run.ksb as nobody, once with each text of options, in a root that has
# only that directory's ks-replay, its libraries, /proc and /dev.
set -euo pipefail
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp "$1"/{ks-replay,run.ksb,fixed} "$copy"
chmod -R a+rX "$copy"

root=(--bind /proc /proc --dev-bind /dev /dev --tmpfs /var/tmp --unsetenv TMPDIR --ro-bind "$copy" /here --chdir /here)
for library in $(ldd "$copy/ks-replay" | grep -o '/[^ ]*'); do
    root+=(--ro-bind "$library" "$library")
done

for text in "${@:2}"; do
    status=0
    read -ra options <<<"$text"
    setpriv --reuid 65534 --regid 65534 --clear-groups bwrap "${root[@]}" ./ks-replay "${options[@]}" run.ksb || status=$?
    echo "status $status"
done
