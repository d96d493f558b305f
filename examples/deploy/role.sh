#!/bin/sh
# The three roles. They share the directory $SHARED, and the first two also share their process ids.
#   role.sh runtime                     holds the namespaces in which the command will run
#   role.sh collector COMMAND [ARG]...  privileged: records the command in those namespaces
#   role.sh controller                  unprivileged: judges the bundle, and writes the prompt
set -eu
cd "${SHARED:=/shared}"
role=$1
shift

await() {
    until [ -s "$1" ]; do sleep 0.1; done
}

case $role in
runtime)
    echo $$ >runtime.pid
    await collected
    ;;
collector)
    await runtime.pid
    trap 'rm -f runtime.pid; echo yes >collected' EXIT
    # Starting the command, and not attaching to it, leaves nothing unseen. The verdict is the controller's to give.
    nsenter --target "$(cat runtime.pid)" --mount --net --ipc --uts --wdns="$SHARED" \
        ks-run --user "${RUN_AS:=65534}" -o run.ksb --claims run.claims -- ks-jail --read . --write out -- "$@" || [ $? -ne 2 ]
    chown "$RUN_AS" run.ksb
    ;;
controller)
    await collected
    ks-prompt -o prompt.txt run.ksb
    exec ks-verify run.ksb
    ;;
*)
    echo "role.sh: the role is runtime, collector or controller" >&2
    exit 2
    ;;
esac
