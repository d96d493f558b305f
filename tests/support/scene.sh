#!/bin/bash
# scene.sh: fills the current directory with what the manual's examples mention, and ./bin with stand-ins.
# shellcheck disable=SC2016 # single quotes keep variables for the programs that are written
set -euo pipefail
mkdir bin src out data
seq 20000 | tee src/a src.dat data/file big.log >report.pdf
echo 'int main(void) { return 0; }' >main.c
printf 'app: main.c\n\tcp main.c app\ncheck:\n\tcmp src/a src.dat\n' >Makefile
touch build.js
echo TOKEN=4f9c1d7be2a04c11 >.env
echo 'identical src.dat out/src.dat' | tee backup.claims >other.claims
echo 'compressed src out/src.zst' >task.claims
echo 'no-plaintext report.pdf' >c

program() {
    printf '#!/bin/bash\n%s\n' "$2" >"$1"
    chmod +x "$1"
}
program backup 'cat "$1" >"$2"'
program upload 'sha256sum "$1" | curl -sT - http://localhost:8080/ >/dev/null'
program program 'echo ran'
echo 'int main(void) { return *(volatile int *)0; }' | cc -o server -xc -

# We are root already; nobody will press Ctrl-C; and two need a subscription and hardware counters.
# The tests do not install Node.
program bin/sudo 'exec "$@"'
program bin/node 'test -e "$2"'
program bin/ks-watch "exec $BUILD/bin/ks-watch \"\$@\" --duration 1s"
program bin/rr 'case $1 in record) mkdir "$3" && "$4" >"$3/events" ;; *) test -s "$2/events" ;; esac'
program bin/claude 'if [ "$1" = mcp ]; then exec "${@:5}" </dev/null; fi
cat >/dev/null; echo "import os; os.system(\"tar --zstd -cf out/src.zst src\")" >backup.py'

for name in run before after good; do
    ks-run -o $name.ksb --claims backup.claims -- ./backup src.dat out/src.dat >/dev/null
    rm out/src.dat
done
ks-run -o hung.ksb --timeout 100ms -- sleep 100 2>/dev/null || test -s hung.ksb
