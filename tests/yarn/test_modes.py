"""Clusters that are not set up in percentages, or not open to everyone."""

from cluster import Cluster, Node
from planner import Planner
from test_follower import book, commands, guarantee, shell


def cluster_file(hadoop, user):
    return f"""
        queues.ml = {{ capacity = 50 }}
        [yarn]
        resource_managers = "{hadoop.url}"
        user = "{user}"
        plan_queues.ml = "root.booked"
    """


def memory_of_a_booking(planner, hadoop):
    planner.serve()
    return guarantee(hadoop, book(planner, hadoop, labels="ALL")["yarn_queue"], "")["memory-mb"]


def test_weights_rights_and_the_default_calculator(tmp_path, version):
    queues = {"root.default.capacity": "3w", "root.plan.capacity": "1w", "resource-calculator": ""}
    site = {"yarn.acl.enable": "true", "yarn.admin.acl": "yarn"}
    with Cluster(
        tmp_path / "hadoop", [Node()], version=version, queues=queues, site=site
    ) as hadoop:
        code, report = Planner(tmp_path / "stranger", cluster_file(hadoop, "eve")).check()
        assert (code, "Add `eve` to yarn.admin.acl" in report) == (1, True), report

        with Planner(tmp_path / "admin", cluster_file(hadoop, "yarn")) as planner:
            report = planner.check()[1]
            assert "the scheduler counts memory alone" in report
            shell(commands(report)[0])
            assert guarantee(hadoop, "root.default", "")["memory-mb"] == 3072
            code, report = planner.check()
            assert (code, "anyone may submit" in report) == (0, True), report
            assert memory_of_a_booking(planner, hadoop) == 1024


def test_a_plan_queue_beside_absolute_ones(tmp_path, version):
    queues = {
        "legacy-queue-mode.enabled": "false",
        "root.queues": "default,booked",
        "root.default.capacity": "[memory=4096,vcores=4]",
        "root.booked.capacity": "[memory=4096,vcores=4]",
        "root.booked.queues": "booked-default",
        "root.booked.booked-default.capacity": 100,
    }
    with (
        Cluster(tmp_path / "hadoop", [Node()], version=version, queues=queues) as hadoop,
        Planner(tmp_path / "planner", cluster_file(hadoop, "yarn")) as planner,
    ):
        code, report = planner.check()
        assert code == 0, report
        assert memory_of_a_booking(planner, hadoop) == 1024
