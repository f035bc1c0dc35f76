"""A Slurm cluster and two MPI hosts on this machine, in network namespaces of their own."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from interruptions import until
from tools import call

SLURM_CONF = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES MaxTime=05:00:00 MaxNodes=1 State=UP
PartitionName=long Nodes=ALL MaxTime=INFINITE State=UP
"""


@contextlib.contextmanager
def namespace(suffix):
    name = f"imk{os.getpid()}{suffix}"
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
        pytest.skip("network namespaces need root and iproute2")
    try:
        call(["ip", "-n", name, "link", "set", "lo", "up"])
        yield name
    finally:
        for pid in call(["ip", "netns", "pids", name]).stdout.split():
            subprocess.run(["kill", "-KILL", pid], capture_output=True)
        call(["ip", "netns", "delete", name])


class Slurm:
    def __init__(self, name, folder):
        self.prefix = ["ip", "netns", "exec", name, "env", f"SLURM_CONF={folder}/slurm.conf"]

    def __call__(self, *words, **options):
        return call([*self.prefix, *words], **options).stdout

    def job(self, number):
        return dict(word.split("=", 1) for word in self("scontrol", "-o", "show", "job", number).split() if "=" in word)

    def outcomes(self, numbers):
        until(lambda: not self("squeue", "-h"), "the queue to empty")
        return [self.job(number)["JobState"] for number in numbers]


@contextlib.contextmanager
def slurm_cluster():
    if not all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])):
        pytest.skip("Slurm and munge are not installed")
    with tempfile.TemporaryDirectory(prefix="imk-slurm-") as name, namespace("s") as network:
        folder = Path(name)
        call(["ip", "-n", network, "address", "add", "127.0.0.2/8", "dev", "lo"])  # or the host name does not resolve
        (folder / "slurm.conf").write_text(SLURM_CONF.format(host=socket.gethostname().split(".")[0], folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").write_bytes(os.urandom(64))
        slurm = Slurm(network, folder)
        slurm(
            "munged",
            "--force",
            f"--socket={folder}/munge.socket",
            *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")),
        )
        slurm("slurmctld", "-c", "-L", folder / "controller.log")
        slurm("slurmd", "-L", folder / "node.log")
        until(lambda: "idle" in slurm("sinfo"), "Slurm to start")
        yield slurm


@contextlib.contextmanager
def two_hosts(folder):
    """Yields an mpirun command line whose four ranks lie on two hosts that share a TCP link."""
    with namespace("a") as first, namespace("b") as second:
        call(["ip", "-n", first, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", second])
        for network, address in ((first, "10.77.0.1/24"), (second, "10.77.0.2/24")):
            call(["ip", "-n", network, "address", "add", address, "dev", "wire"])
            call(["ip", "-n", network, "link", "set", "wire", "up"])
        agent = folder / "agent"
        shell = f'sh -c "hostname second; export TMPDIR={folder}; $*"'
        agent.write_text(f"#!/bin/sh\nshift\nexec ip netns exec {second} unshare --uts {shell}\n")
        agent.chmod(0o755)
        launch = f"ip netns exec {first} mpirun -n 4 --host 10.77.0.1:2,10.77.0.2:2 --bind-to none --mca pml ob1"
        links = "--mca oob_tcp_if_include 10.77.0.0/24 --mca btl_tcp_if_include 10.77.0.0/24"
        yield [*f"{launch} {links} --mca mpi_yield_when_idle 1 --mca plm_rsh_agent".split(), agent]
