"""A real Slurm from Debian's packages: a controller on the head, and two nodes."""

from cluster.network import HEAD_IP
from harness import wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=head({head})
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
GresTypes=gpu
NodeName=node1 NodeAddr=10.77.0.2 {node}
NodeName=node2 NodeAddr=10.77.0.3 {node}
PartitionName=main Nodes=node[1-2] Default=YES PriorityTier=1
PartitionName=urgent Nodes=node[1-2] PriorityTier=2
"""


class Slurm:
    """Runs until the network closes. A node has one CPU, or `with_gpus` four and a GPU."""

    def __init__(self, network, folder, with_gpus=False):
        self.head = network.head
        configuration = folder / "slurm.conf"
        node = "CPUs=4 Gres=gpu:1" if with_gpus else "CPUs=1"
        configuration.write_text(CONFIGURATION.format(head=HEAD_IP, folder=folder, node=node))
        if with_gpus:
            (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        for host in (network.head, network.node1, network.node2):
            host.environment["SLURM_CONF"] = str(configuration)
        self.head.start("/usr/sbin/slurmctld", "-D", "-c", log=folder / "slurmctld.log")
        for node in (network.node1, network.node2):
            node.start("/usr/sbin/slurmd", "-D", "-N", node.name, log=folder / f"{node.name}.log")
        states = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%t"]
        wait_until(lambda: self.head.run(*states, status=None).stdout.split() == ["idle", "idle"])

    def queue(self):
        """Each job's state, by id."""
        lines = self.head.run("squeue", "--noheader", "--format=%i %T").stdout.splitlines()
        return dict(line.split() for line in lines)
