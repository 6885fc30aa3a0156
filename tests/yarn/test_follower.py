"""resplan driving a CapacityScheduler, with one plain node and one labelled `gpu`."""

import subprocess
from datetime import datetime
from time import time

import pytest

from calls import to_xml
from cluster import GPU, Cluster, eventually
from planner import Planner

PREFIX = "yarn.scheduler.capacity."
CLUSTER = """
lead = "5s"
queues.ml = {{ capacity = {{ gpu = 75, NO_LABEL = 25 }} }}
queues.brief = {{ capacity = {{ NO_LABEL = 25 }}, on_expiry = "kill" }}

[yarn]
resource_managers = ["{url}"]
plan_queues = {{ ml = "root.booked", brief = "root.brief" }}
"""
SMALL = {"memory": 1024, "vcores": 1}


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory, version):
    """A cluster that was set up by the very commands that `resplan yarn check` prints."""
    home = tmp_path_factory.mktemp("follower")
    with Cluster(home / "hadoop", version=version) as cluster:
        planner = Planner(home / "planner", CLUSTER.format(url=cluster.url))
        for _ in range(2):
            code, report = planner.check()
            assert code == 1, report
            shell(commands(report)[0])
        code, report = planner.check()
        assert code == 0, report
        yield cluster


@pytest.fixture(scope="module")
def server(hadoop):
    with Planner(hadoop.directory.parent / "planner", CLUSTER.format(url=hadoop.url)) as planner:
        planner.serve()
        yield planner


@pytest.fixture
def planner(server, hadoop):
    yield server
    for reservation in server.get("/v1/reservations")["items"]:
        server.call(f"/v1/reservations/{reservation['id']}", "DELETE")
    for app in (hadoop.call("apps?states=ACCEPTED")["apps"] or {}).get("app", []):
        hadoop.call(f"apps/{app['id']}/state", "PUT", to_xml("appstate", {"state": "KILLED"}))
    eventually(lambda: not any("reservation" in key for key in settings(hadoop)), "a clean slate")
    eventually(lambda: not hadoop.call("metrics")["clusterMetrics"]["appsPending"], "no apps")


def commands(report):
    return [line for line in map(str.strip, report.splitlines()) if line.startswith("curl ")]


def shell(command):
    subprocess.run(command, shell=True, check=True)


def settings(hadoop):
    properties = hadoop.call("scheduler-conf")["property"]
    return {it["name"].removeprefix(PREFIX): it["value"] for it in properties}


def live_queue(hadoop, path):
    queue = hadoop.call("scheduler")["scheduler"]["schedulerInfo"]
    for name in path.split(".")[1:]:
        children = (queue.get("queues") or {}).get("queue", [])
        queue = next((child for child in children if child["queueName"] == name), {})
    return queue


def guarantee(hadoop, path, label):
    """What the scheduler itself reckons that a queue is guaranteed."""
    partitions = live_queue(hadoop, path).get("capacities", {})
    for partition in partitions.get("queueCapacitiesByPartition", []):
        if partition["partitionName"] == label:
            amounts = partition["effectiveMinResource"]["resourceInformations"]
            return {it["name"]: it["value"] for it in amounts["resourceInformation"]}
    return {}


def request(labels="gpu", containers=1, resources=SMALL, duration="1h", queue="ml"):
    stage = {"containers": containers, "duration": duration, "resources": resources}
    return {"name": "t", "queue": queue, "labels": labels, "deadline": "+61m", "stages": [stage]}


def book(planner, hadoop, **asked):
    status, reservation = planner.call("/v1/reservations", "POST", request(**asked))
    assert status == 201, reservation
    eventually(lambda: live_queue(hadoop, reservation["yarn_queue"]), "its queue")
    return reservation


def launch(hadoop, queue, label="", memory=1024):
    """Submits an application whose master sleeps for as long as its NodeManager lives."""
    app = hadoop.call("apps/new-application", "POST")
    app = app.get("NewApplication", app)["application-id"]
    alive = " || ".join(f"kill -0 {it.pid}" for name, it in hadoop.processes.items() if "-" in name)
    command = f"touch {hadoop.directory / app}; while {alive}; do sleep 1; done"
    context = {
        "application-id": app,
        "queue": queue,
        "max-app-attempts": 1,
        "am-container-spec": {"commands": {"command": command}},
        "resource": {"memory": memory, "vCores": 1},
        "am-container-node-label-expression": label,
    }
    hadoop.call("apps", "POST", to_xml("application-submission-context", context))
    return app


def application(hadoop, app):
    return hadoop.call(f"apps/{app}")["app"]


def node_of(hadoop, app):
    """The node that has the container of the application's latest attempt."""
    attempts = (hadoop.call(f"apps/{app}/appattempts")["appAttempts"] or {}).get("appAttempt", [])
    return attempts and not attempts[-1]["finishedTime"] and attempts[-1]["nodeId"]


def test_the_proposed_plan_queue_can_be_undone(hadoop, tmp_path):
    before = settings(hadoop)
    cluster = f"""
        queues.trial = {{ capacity = 10 }}
        yarn = {{ resource_managers = "{hadoop.url}", plan_queues.trial = "root.trial" }}
    """
    planner = Planner(tmp_path, cluster)
    add, stop, remove = commands(planner.check()[1])
    shell(add)
    assert planner.check()[0] == 0
    assert guarantee(hadoop, "root.trial.trial-default", "gpu")["memory-mb"] == 819
    shell(stop)
    shell(remove)
    assert settings(hadoop) == before


def test_a_queue_that_yarn_would_not_back_takes_no_bookings(hadoop, tmp_path):
    with Planner(tmp_path, CLUSTER.format(url=hadoop.url).replace("75", "80")) as planner:
        assert "has 75.0000% of `gpu`, and the cluster file would book 80%" in planner.check()[1]
        planner.serve("--yarn-dry-run")
        status, problem = planner.call("/v1/reservations", "POST", request())
        assert (status, "takes no bookings" in problem["error"]) == (503, True)


def test_a_dry_run_prints_and_sends_nothing(hadoop, tmp_path):
    before = settings(hadoop)
    with Planner(tmp_path, CLUSTER.format(url=hadoop.url)) as planner:
        planner.serve("--yarn-dry-run")
        assert planner.call("/v1/reservations", "POST", request())[0] == 201
        eventually(lambda: "<queue-name>root.booked.reservation-1<" in planner.output(), "adding")
        planner.call("/v1/reservations/1", "DELETE")
        eventually(
            lambda: "<remove-queue>root.booked.reservation-1<" in planner.output(), "removal"
        )
    assert settings(hadoop) == before


def test_nodes_and_container_sizes_are_the_resource_managers(planner, hadoop):
    node = planner.get(f"/v1/nodes/{hadoop.node_id(1)}")
    assert (node["labels"], node["resources"]) == (["gpu"], {"memory": 8192, "vcores": 8, "gpu": 4})
    status, problem = planner.call(f"/v1/nodes/{node['name']}", "PUT", {"labels": []})
    assert (status, "come from YARN" in problem["error"]) == (409, True)

    trial = "/v1/reservations?dry_run=true"
    _, rounded = planner.call(trial, "POST", request(resources={"memory": 1500}))
    assert rounded["request"]["stages"][0]["resources"] == {"memory": "2GiB", "vcores": 1}
    status, problem = planner.call(trial, "POST", request(resources={"memory": "9GiB"}))
    assert (status, "at most 8GiB" in problem["error"]) == (400, True)


def test_a_labelled_reservation_gets_a_queue_that_holds_it(planner, hadoop):
    by_gpus = book(planner, hadoop, containers=2, resources=SMALL | {"gpu": 1})["yarn_queue"]
    by_memory = book(planner, hadoop, resources={"memory": 2048, "vcores": 1})["yarn_queue"]
    plain = book(planner, hadoop, labels="NO_LABEL")["yarn_queue"]

    assert guarantee(hadoop, by_gpus, "gpu") == {"memory-mb": 4096, "vcores": 4, GPU: 2}
    assert guarantee(hadoop, by_memory, "gpu") == {"memory-mb": 2048, "vcores": 2, GPU: 1}
    assert guarantee(hadoop, by_gpus, "")["memory-mb"] == 0
    assert guarantee(hadoop, plain, "") == {"memory-mb": 1024, "vcores": 1, GPU: 0}
    assert guarantee(hadoop, "root.booked.booked-default", "gpu")["memory-mb"] == 0
    # There is memory, a core and a GPU left, but no percentage to give them with.
    assert planner.call("/v1/reservations", "POST", request())[0] == 409


def test_a_reserved_application_takes_its_node_from_other_work(planner, hadoop):
    gpu_node = hadoop.node_id(1)
    others = [launch(hadoop, "root.booked.booked-default", "gpu", memory=2048) for _ in range(4)]

    def others_running():
        return sum(node_of(hadoop, app) == gpu_node for app in others)

    eventually(lambda: others_running() == 3, "other work to fill the plan queue")

    _, reservation = planner.call("/v1/reservations", "POST", request(containers=6))
    script = "echo; echo $RESPLAN_YARN_QUEUE $RESPLAN_YARN_LABEL"
    _, output = planner.run("run", str(reservation["id"]), "--", "sh", "-c", script)
    queue, label = output.splitlines()[-1].split()
    assert (queue, label) == (reservation["yarn_queue"], "gpu")
    assert live_queue(hadoop, queue)["defaultNodeLabelExpression"] == "gpu"
    app = launch(hadoop, queue, label, memory=6144)
    assert eventually(lambda: node_of(hadoop, app), "its container") == gpu_node
    eventually((hadoop.directory / app).exists, "its command to run")
    eventually(lambda: others_running() < 3, "other work to be reported as preempted")


def test_queues_drain_and_go_at_expiry(planner, hadoop):
    moving = book(planner, hadoop, duration="45s")
    moved = launch(hadoop, moving["yarn_queue"], "gpu")
    killing = book(planner, hadoop, duration="45s", labels="NO_LABEL", queue="brief")
    killed = launch(hadoop, killing["yarn_queue"])

    for reservation in (moving, killing):
        eventually(lambda it=reservation: not live_queue(hadoop, it["yarn_queue"]), "its removal")
        assert time() >= datetime.fromisoformat(reservation["allocation"][0]["end"]).timestamp()
    assert application(hadoop, moved)["queue"] == "root.booked.booked-default"
    assert eventually(lambda: node_of(hadoop, moved), "its container") == hadoop.node_id(1)
    eventually(lambda: application(hadoop, killed)["state"] == "KILLED", "the kill")
    assert guarantee(hadoop, "root.booked.booked-default", "gpu")[GPU] == 3


def test_either_side_may_restart(planner, hadoop):
    kept, dropped = book(planner, hadoop), book(planner, hadoop)
    before = settings(hadoop)
    planner.kill()
    planner.serve()
    eventually(lambda: planner.get("/v1/status")["follower"]["agreed_at"], "agreement")
    assert settings(hadoop) == before

    hadoop.kill("manager")
    assert planner.call(f"/v1/reservations/{dropped['id']}", "DELETE")[0] == 200
    planner.kill()
    planner.serve()
    status, added = planner.call("/v1/reservations", "POST", request(containers=3))
    assert status == 201
    hadoop.start_manager()

    def memory(reservation):
        return guarantee(hadoop, reservation["yarn_queue"], "gpu").get("memory-mb")

    wanted = [1024, None, 3072]
    eventually(lambda: [memory(it) for it in (kept, dropped, added)] == wanted, "convergence")
    eventually(lambda: len(hadoop.running_nodes()) == 2, "both nodes")
    assert planner.get(f"/v1/reservations/{kept['id']}")["allocation"] == kept["allocation"]
    assert planner.get("/v1/reservations?status=evicted")["items"] == []


def test_a_lost_node_reaches_the_plan(planner, hadoop):
    tomorrow = request() | {"arrival": "+24h", "deadline": "+26h"}
    _, reservation = planner.call("/v1/reservations", "POST", tomorrow)
    node, booked = f"/v1/nodes/{hadoop.node_id(1)}", f"/v1/reservations/{reservation['id']}"

    hadoop.kill("node-1")
    eventually(lambda: planner.get(node)["state"] == "silent", "the loss")
    assert planner.get(booked)["at_risk"]
    assert planner.call("/v1/reservations", "POST", request())[0] == 409

    hadoop.start_node(1)
    eventually(lambda: planner.get(node)["state"] == "up", "its return")
    assert not planner.get(booked)["at_risk"]
    assert planner.get(booked)["allocation"] == reservation["allocation"]
