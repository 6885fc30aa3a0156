"""Runs a ResourceManager with Hadoop's own reservations, set up for speed, until input ends.

It takes a directory and the cluster's memory and vcores, and prints the manager's URL.
"""

import os
import sys
from pathlib import Path

import cluster

GREEDY = cluster.SERVER + "resourcemanager.reservation.planning.GreedyReservationAgent"


def main() -> None:
    """Serves with the faster agent, the full JIT compiler, no log and no state store."""
    directory, memory, vcores = sys.argv[1:]
    cluster.LOG4J = "log4j.rootLogger=OFF\n"
    os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
    nodes = [cluster.Node(memory=int(memory), vcores=int(vcores))]
    queues = {
        "root.plan.capacity": 100,
        "root.default.capacity": 0,
        "root.plan.reservation-agent": GREEDY,
        "root.plan.reservation-policy": cluster.SERVER
        + "resourcemanager.reservation.NoOverCommitPolicy",
    }
    with cluster.Cluster(Path(directory), nodes, reservations=True, queues=queues, heap="2g") as it:
        print(it.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
