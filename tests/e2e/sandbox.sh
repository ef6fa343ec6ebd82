#!/usr/bin/env bash
# The first process of the sandbox that sandbox.py makes. Usage: sandbox.sh 'HIERARCHY...' COMMAND...
set -euo pipefail
if [ $$ != 1 ]; then
  echo "This changes mounts and the network, so it runs only in a sandbox: make e2e" >&2
  exit 1
fi
hierarchies=$1
shift

# Only the sandbox's own cgroups and network devices are visible.
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for hierarchy in $hierarchies; do
  folder=/sys/fs/cgroup/${hierarchy#name=}
  mkdir "$folder"
  mount -t cgroup -o "${hierarchy/#name=/none,name=}" cgroup "$folder"
done

for folder in /run /var/lib /var/log; do
  mount -t tmpfs tmpfs $folder
done
mount --bind /dev/null /dev/kmsg

# A kubelet sets these for the whole machine unless it finds them set, so it is shown plain files.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
mkdir /run/sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  name=${setting%=*}
  echo "${setting#*=}" >"/run/sysctl/${name##*/}"
  mount --bind "/run/sysctl/${name##*/}" "/proc/sys/$name"
done
mount --make-rshared /

ip link set lo up

# Not exec: as the first process, the shell also reaps the containers' orphans.
"$@" || exit
