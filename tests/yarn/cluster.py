#!/usr/bin/env python3
"""A real Hadoop ResourceManager and labelled NodeManagers, on loopback.

It needs Java 17 and Maven. Run it to get a cluster until Ctrl-C, or use `Cluster` in a `with`.
"""

import argparse
import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

VERSION = "3.5.0"
HOST = "127.0.0.1"
GPU = "yarn.io/gpu"
SERVER = "org.apache.hadoop.yarn.server."
OPENED = ["lang", "lang.reflect", "io", "math", "net", "text", "util", "util.concurrent"]
LOG4J = """\
log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
"""

Settings = Mapping[str, object]
T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    """A NodeManager. Its resources are only declared, so any machine can run it."""

    label: str = ""
    memory: int = 8192
    vcores: int = 8
    gpu: int = 0


NODES = (Node(), Node("gpu", gpu=4))


def eventually(check: Callable[[], T | None], what: str, seconds: float = 300) -> T:
    """Polls until `check` gives something true. A server that is not up yet counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := check():
                return result
            failure: object = result
        except OSError as error:
            failure = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}; last saw {failure!r}")
        time.sleep(0.5)


def classpath(version: str) -> str:
    """Hadoop's jars, which Maven fetches the first time."""
    cached = Path.home() / ".cache" / "resplan" / f"hadoop-{version}.classpath"
    if not cached.exists() or not all(Path(jar).exists() for jar in cached.read_text().split(":")):
        cached.parent.mkdir(parents=True, exist_ok=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        pom = str(Path(__file__).with_name("pom.xml"))
        options = [f"-Dhadoop.version={version}", f"-Dmdep.outputFile={cached}"]
        subprocess.run(["mvn", "-B", "-q", "-f", pom, *options, goal], check=True)
    return cached.read_text()


def free_addresses(count: int) -> list[str]:
    """Addresses on loopback that nothing listens on."""
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    addresses = [f"{HOST}:{listener.getsockname()[1]}" for listener in sockets]
    for listener in sockets:
        listener.close()
    return addresses


def write_settings(path: Path, settings: Settings) -> None:
    """Writes one of Hadoop's configuration files."""
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.ElementTree(root).write(path)


def two_queues(labels: Sequence[str]) -> dict[str, object]:
    """`default` and `plan`, with half of each partition each."""
    queues: dict[str, object] = {
        "resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        "maximum-am-resource-percent": 1,
        "root.queues": "default,plan",
        "root.default.user-limit-factor": -1,
    }
    for key in ["capacity", *(f"accessible-node-labels.{label}.capacity" for label in labels)]:
        queues |= {f"root.{key}": 100, f"root.default.{key}": 50, f"root.plan.{key}": 50}
    return queues


class Cluster:
    """The processes, with their settings, state and logs under `directory`.

    `queues` adds to capacity-scheduler.xml, with keys that follow `yarn.scheduler.capacity.`, and
    `site` to yarn-site.xml. With `reservations`, `root.plan` is Hadoop's own reservable queue.
    """

    def __init__(
        self,
        directory: Path,
        nodes: Sequence[Node] = NODES,
        *,
        version: str = VERSION,
        reservations: bool = False,
        queues: Settings | None = None,
        site: Settings | None = None,
        heap: str = "384m",
    ) -> None:
        self.directory, self.nodes, self.heap = directory, nodes, heap
        self.version = version
        self.classpath = classpath(version)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.labels = sorted({node.label for node in nodes} - {""})
        self.gpus = any(node.gpu for node in nodes)
        addresses = iter(free_addresses(5 + 3 * len(nodes)))
        services = ["", "scheduler.", "resource-tracker.", "admin.", "webapp."]
        own = {f"yarn.resourcemanager.{service}address": next(addresses) for service in services}
        self.url = f"http://{own['yarn.resourcemanager.webapp.address']}"
        self.node_addresses = [[next(addresses) for _ in range(3)] for _ in nodes]
        self.site = {**self._site(reservations), **own, **(site or {})}
        reservable = {"root.plan.reservable": "true"} if reservations else {}
        self.queues = {**two_queues(self.labels), **reservable, **(queues or {})}

    def _site(self, reservations: bool) -> Settings:
        manager, preemption = "yarn.resourcemanager.", "monitor.capacity.preemption."
        largest = self.nodes or NODES
        lasting = {
            "yarn.scheduler.configuration.store.class": "leveldb",
            "yarn.scheduler.configuration.leveldb-store.path": self.directory / "queues",
            f"{manager}recovery.enabled": "true",
            f"{manager}fs.state-store.uri": (self.directory / "state").as_uri(),
            f"{manager}work-preserving-recovery.scheduling-wait-ms": 1000,
            f"{manager}scheduler.monitor.enable": "true",
            f"{manager}{preemption}monitoring_interval": 500,
            f"{manager}{preemption}max_wait_before_kill": 1000,
            f"{manager}{preemption}total_preemption_per_round": 1,
            f"{manager}{preemption}natural_termination_factor": 1,
        }
        return {
            **({f"{manager}reservation-system.enable": "true"} if reservations else lasting),
            f"{manager}hostname": HOST,
            f"{manager}connect.retry-interval.ms": 1000,
            f"{manager}nodemanagers.heartbeat-interval-ms": 500,
            "hadoop.tmp.dir": self.directory / "tmp",
            "yarn.nm.liveness-monitor.expiry-interval-ms": 30_000,
            "yarn.node-attribute.fs-store.root-dir": (self.directory / "attributes").as_uri(),
            "yarn.node-labels.enabled": "true",
            "yarn.node-labels.fs-store.root-dir": (self.directory / "labels").as_uri(),
            "yarn.scheduler.include-port-in-node-name": "true",
            "yarn.scheduler.maximum-allocation-mb": max(node.memory for node in largest),
            "yarn.scheduler.maximum-allocation-vcores": max(node.vcores for node in largest),
        }

    def __enter__(self) -> "Cluster":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts everything, and waits until the nodes are in and labelled."""
        self.start_manager()
        for index in range(len(self.nodes)):
            self.start_node(index)
        eventually(lambda: self.call("info")["clusterInfo"]["haState"] == "ACTIVE", "the manager")
        eventually(lambda: len(self.running_nodes()) == len(self.nodes), "the NodeManagers")
        for label in self.labels:
            self.call("add-node-labels", "POST", xml=(
                f"<nodeLabelsInfo><nodeLabelInfo><name>{label}</name>"
                "<exclusivity>true</exclusivity></nodeLabelInfo></nodeLabelsInfo>"
            ))  # fmt: skip
        for index, node in enumerate(self.nodes):
            if node.label:
                self.call(f"nodes/{self.node_id(index)}/replace-labels?labels={node.label}", "POST")

    def start_manager(self) -> None:
        """Starts the ResourceManager, which takes up whatever state an earlier one left."""
        self._launch("manager", "resourcemanager.ResourceManager", {}, self.heap)

    def start_node(self, index: int) -> None:
        """Starts one NodeManager."""
        node, name = self.nodes[index], f"node-{index}"
        address, localizer, webapp = self.node_addresses[index]
        own = {
            "hostname": HOST,
            "address": address,
            "localizer.address": localizer,
            "webapp.address": webapp,
            "local-dirs": self.directory / name / "local",
            "log-dirs": self.directory / name / "logs",
            "remote-app-log-dir": self.directory / name / "remote",
            "resource.memory-mb": node.memory,
            "resource.cpu-vcores": node.vcores,
            **({f"resource-type.{GPU}": node.gpu} if node.gpu else {}),
            "disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            "container-monitor.enabled": "false",
            "resource-monitor.interval-ms": 0,
        }
        settings = {f"yarn.nodemanager.{key}": value for key, value in own.items()}
        self._launch(name, "nodemanager.NodeManager", settings, "160m")

    def _launch(self, name: str, main: str, own: Settings, heap: str) -> None:
        home = self.directory / name
        home.mkdir(parents=True, exist_ok=True)
        queues = {f"yarn.scheduler.capacity.{key}": value for key, value in self.queues.items()}
        write_settings(home / "capacity-scheduler.xml", queues)
        write_settings(home / "yarn-site.xml", {**self.site, **own})
        write_settings(home / "core-site.xml", {})
        types = {"yarn.resource-types": GPU} if self.gpus else {}
        write_settings(home / "resource-types.xml", types)
        (home / "log4j.properties").write_text(LOG4J)
        command = ["java", f"-Xmx{heap}", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command += [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in OPENED]
        command += ["-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={home}"]
        command += [f"-Dyarn.log.dir={home}", "-cp", f"{home}:{self.classpath}", SERVER + main]
        with (home / "log").open("ab") as log:
            self.processes[name] = subprocess.Popen(command, cwd=home, stdout=log, stderr=log)

    def kill(self, name: str) -> None:
        """Ends `manager` or `node-N` as a crash would."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def stop(self) -> None:
        """Ends every process."""
        for name in list(self.processes):
            self.kill(name)

    def call(self, path: str, method: str = "GET", xml: str = "") -> Any:
        """Calls the REST API below /ws/v1/cluster, and gives the reply as JSON if it is that."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                log = (self.directory / name / "log").read_text()
                raise RuntimeError(f"{name} has died:\n{log[-4000:]}")
        url = f"{self.url}/ws/v1/cluster/{path}{'&' if '?' in path else '?'}user.name=yarn"
        headers = {"Accept": "application/json", "Content-Type": "application/xml"}
        request = urllib.request.Request(url, xml.encode() or None, headers, method=method)
        with urllib.request.urlopen(request, timeout=120) as reply:
            text = reply.read().decode()
        return json.loads(text) if text.startswith("{") else text

    def running_nodes(self) -> list[str]:
        """The ids of the nodes that the ResourceManager counts as running."""
        nodes = self.call("nodes?states=RUNNING")["nodes"] or {}
        return [node["id"] for node in nodes.get("node", [])]

    def node_id(self, index: int) -> str:
        """What the ResourceManager calls a running node."""
        port = self.node_addresses[index][0].removeprefix(HOST)
        return next(node for node in self.running_nodes() if node.endswith(port))


def parse_node(text: str) -> Node:
    """Reads LABEL,MEMORY,VCORES,GPU, of which the end may be left out."""
    label, *sizes = text.split(",")
    return Node(label, *map(int, sizes))


def main() -> None:
    """Runs a cluster until it is told to stop."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default=VERSION, help="of Hadoop")
    parser.add_argument("--reservations", action="store_true", help="use Hadoop's own planner")
    parser.add_argument("--node", action="append", type=parse_node, help="LABEL,MEMORY,VCORES,GPU")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="yarn-") as directory:
        nodes, version, reservations = options.node or NODES, options.version, options.reservations
        with Cluster(Path(directory), nodes, version=version, reservations=reservations) as cluster:
            print(f"The ResourceManager is at {cluster.url}, with logs in {directory}", flush=True)
            signal.pause()


if __name__ == "__main__":
    main()
