#!/busybox sh
# The guest's first process. See boot.sh.
# shellcheck shell=dash
set -e
/busybox mkdir -p /bin /host
/busybox --install -s /bin
export PATH=/bin
while read -r module; do insmod "/modules/$module" || true; done </modules/order

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t proc none /host/proc
mount -t sysfs none /host/sys
mount -t cgroup2 none /host/sys/fs/cgroup
mount -t devtmpfs none /host/dev
mount -t tmpfs none /host/run
mkdir -p /host/dev/pts /host/dev/shm /host/run/scratch
mount -t devpts none /host/dev/pts
mount -t tmpfs none /host/dev/shm
mount -t ext4 /host/dev/vda /host/run/scratch
chmod 1777 /host/run/scratch
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr
hostname guest
ip link set lo up
stty -F /host/dev/ttyS1 raw
cp /command /busybox /host/run/

export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run/scratch HOME=/run/scratch GUEST=1
# shellcheck disable=SC2016 # for the inner shell
exec /busybox switch_root /host /bin/bash -c '
    setsid -w bash /run/command </dev/null 2>&1 | cat >/dev/ttyS1
    echo "${PIPESTATUS[0]}" >/dev/ttyS2
    /run/busybox poweroff -f'
