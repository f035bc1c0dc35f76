"""An NFS server and two of its clients, in a Linux kernel that runs as a process."""

import shlex
import shutil
from pathlib import Path

import pytest
from tools import call

# They are unpacked, since installing them would start a server on this machine.
PACKAGES = """user-mode-linux nfs-kernel-server nfs-common libnfsidmap1 libevent-core-2.1-7 libtirpc3 libwrap0 libnsl2
    libsqlite3-0 libdevmapper1.02.1 kmod libkmod2""".split()

# Each mount has caches of its own, as two hosts have.
INIT = """#!/bin/bash
export PATH={tools}/sbin:{tools}/usr/sbin:{tools}/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run
trap 'echo "status $?"; echo o >/proc/sysrq-trigger; kill -KILL 1' EXIT
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
for place in /run /var/lib /mnt; do mount -t tmpfs tmpfs $place; done
mkdir -p /dev/shm /var/lib/nfs/v4recovery /mnt/{{disk,a,b}} /run/modules/lib
mount -t tmpfs tmpfs /dev/shm
mount /dev/ubda /mnt/disk
ip link set lo up
hostname localhost
(
  export LD_LIBRARY_PATH={tools}/usr/lib/x86_64-linux-gnu:{tools}/lib/x86_64-linux-gnu
  cp -r {tools}/usr/lib/uml/modules /run/modules/lib
  (exec -a depmod kmod -b /run/modules)
  (exec -a modprobe kmod -d /run/modules -a nfsd nfsv4)
  mount -t nfsd nfsd /proc/fs/nfsd
  touch /var/lib/nfs/{{etab,rmtab}}
  exportfs -i -o rw,async,fsid=0,no_root_squash,insecure,no_subtree_check 127.0.0.1:/mnt/disk
  rpc.mountd --no-nfs-version 3
  rpc.nfsd --no-nfs-version 3 4
  echo Y >/proc/fs/nfsd/v4_end_grace || true
  for client in a b; do mount.nfs4 127.0.0.1:/ /mnt/$client -n -o vers=4.2,nosharecache; done
)
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 IMK_TEST_NODE_SIZE=1
on_both() {{
  mpirun --oversubscribe --mca mpi_yield_when_idle 1 --mca btl_vader_single_copy_mechanism none \\
    -n 1 -wdir /mnt/$1 "${{@:3}}" : -n 1 -wdir /mnt/$2 "${{@:3}}" </dev/null
}}
cd /mnt/disk
{script}
"""


def on_nfs(folder, script):
    """Gives the script's output. In it, `on_both a b COMMAND` runs two ranks, each in one client's mount."""
    if not shutil.which("apt-get") or not Path("/lib/x86_64-linux-gnu").exists():
        pytest.skip("the NFS testbed needs Debian on x86-64")
    tools = folder / "tools"
    call(["apt-get", "download", *PACKAGES], cwd=folder)
    for package in folder.glob("*.deb"):
        call(["dpkg-deb", "--extract", package, tools])
    call(["mkfs.ext4", "-q", folder / "disk", "200M"])
    (folder / "init").write_text(INIT.format(tools=shlex.quote(str(tools)), script=script))
    (folder / "init").chmod(0o755)
    kernel = [tools / "usr/bin/linux.uml", "mem=1024M", "rootfstype=hostfs", "rootflags=/", "ro", "quiet"]
    words = [*kernel, f"uml_dir={folder}", f"ubd0={folder}/disk", f"init={folder}/init", "con=null", "con0=null,fd:1"]
    log = call(["setsid", "--wait", "bash", "-c", '"$@" | cat', "bash", *words]).stdout
    assert "status 0" in log, log
    return log
