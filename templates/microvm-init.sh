#!/busybox sh
# shellcheck shell=sh
# The first program of a microVM. It takes the sandbox's files as its root, runs the job, and switches off.
/busybox mkdir /bin /new
for program in insmod ip mount mkdir ln chroot sync reboot; do /busybox ln -s /busybox "/bin/$program"; done
export PATH=/bin
for module in /module-*; do insmod "$module"; done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap root /new
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t devtmpfs dev /new/dev
mkdir /new/dev/shm
mount -t tmpfs shm /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do ln -s "fd/${stream%:*}" "/new/dev/${stream#*:}"; done
chroot /new /bin/sh "$JOB"
sync
reboot -f
