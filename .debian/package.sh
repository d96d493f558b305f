#!/bin/bash
# package.sh VERSION BUILD: builds the Debian package into BUILD, from a copy of the tree. $DEBEMAIL names the packager.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 build=$2 tree=$2/deb/kernelsight
maintainer="${DEBFULLNAME:-The KernelSight authors} <${DEBEMAIL:-kernelsight@example.org}>"

rm -rf "$build/deb" && mkdir -p "$tree/debian"
cp -r Makefile README.md bpf cmd examples formats lib man "$tree"
cp .debian/rules "$tree/debian"
sed "s|@MAINTAINER@|$maintainer|" .debian/control >"$tree/debian/control"
{
    sed "s|@HOLDER@|$(sed -n 's/^Copyright (c) //p' LICENSE)|" .debian/copyright
    sed -n '/^Permission/,/^SOFTWARE\.$/{ s/^$/./; s/^/ /p }' LICENSE
} >"$tree/debian/copyright"
printf 'kernelsight (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" "$version" "$maintainer" \
    "$(git log -1 --format=%cD 2>/dev/null || date -R)" >"$tree/debian/changelog"
(cd "$tree" && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u CFLAGS dpkg-buildpackage --build=binary --no-sign >../log 2>&1) ||
    { tail -n 30 "$build/deb/log" >&2 && exit 2; }
mv "$build/deb/kernelsight_$version"_*.deb "$build"
ls "$build/kernelsight_$version"_*.deb
