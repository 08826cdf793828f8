"""A real Slurm from Debian's packages: a controller on the head, and two nodes of one CPU."""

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
NodeName=node1 NodeAddr=10.77.0.2 CPUs=1
NodeName=node2 NodeAddr=10.77.0.3 CPUs=1
PartitionName=main Nodes=node[1-2] Default=YES PriorityTier=1
PartitionName=urgent Nodes=node[1-2] PriorityTier=2
"""


class Slurm:
    """Runs until the network closes."""

    def __init__(self, network, folder):
        self.head = network.head
        configuration = folder / "slurm.conf"
        configuration.write_text(CONFIGURATION.format(head=HEAD_IP, folder=folder))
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
