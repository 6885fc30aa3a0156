"""YARN's reservation API, as resplan serves it."""

import json
from xml.etree import ElementTree

import pytest
from yarn_api_client import ResourceManager
from yarn_api_client.errors import APIError

from calls import JSON, XML, Player, definition, play, stage
from cluster import Cluster, Node, eventually
from planner import Planner

CLUSTER = """
nodes = [{ name = "plain", resources = { memory = "16GiB", vcores = 16 } },
         { name = "gpu", labels = ["gpu"], resources = { memory = "16GiB", vcores = 16 } }]
queues.plan = { capacity = 50, default_labels = "NO_LABEL" }
"""

# The status that resplan gives on purpose where Hadoop gives another; docs/yarn.md says why.
OTHER_STATUS = {
    "interpreter 4": 400,
    "no capability": 400,
    "no duration": 400,
    "list by malformed time": 400,
    "weekly period": 202,
}


@pytest.fixture
def planner(tmp_path):
    with Planner(tmp_path, CLUSTER) as planner:
        yield planner


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory, version):
    directory, nodes = tmp_path_factory.mktemp("own-planner"), [Node(memory=16384, vcores=16)]
    with Cluster(directory, nodes, version=version, reservations=True) as cluster:
        player = Player(cluster.url, XML)

        def has_room():
            player.try_out("probe", definition())
            return player.seen["probe"][0] == 202

        eventually(has_room, "Hadoop's plan to learn of the node")
        yield cluster


def json_shape(value):
    if isinstance(value, dict):
        return {name: json_shape(field) for name, field in value.items()}
    return [json_shape(item) for item in value] if isinstance(value, list) else type(value)


def xml_shape(element):
    return element.tag, sorted(xml_shape(child) for child in element)


def shape(name, text, media):
    """A reply's fields and their types, less what is listed as different."""
    if not text:
        return None
    if media == XML:
        root = ElementTree.fromstring(text)
        for allocation in root.findall("*/resource-allocations")[1:]:
            root.find("reservations").remove(allocation)
        if name == "unparsable":
            return root.tag
        return xml_shape(root)
    reply = json.loads(text)
    for reservation in reply.get("reservations", []):
        del reservation.get("resource-allocations", [])[1:]
    if name == "new id":
        return json_shape(reply["new-reservation"])
    return list(reply) if name == "unparsable" else json_shape(reply)


@pytest.mark.parametrize("media", [JSON, XML])
def test_calls_are_answered_as_hadoop_answers_them(hadoop, planner, media):
    planner.serve("--trust-user-name")
    is_old = hadoop.version.startswith("3.4")
    theirs, ours = (play(Player(it.url, media, not is_old)) for it in (hadoop, planner))
    assert len(theirs) > 60
    differences = {name: ours[name][0] for name in theirs if ours[name][0] != theirs[name][0]}
    if is_old:
        # resplan answers in the shapes of 3.5, and 3.4 fails to write its 404 in XML.
        crashes = {name: 404 for name in theirs if media == XML and theirs[name] == (500, "")}
        assert differences == OTHER_STATUS | crashes
        return
    assert differences == OTHER_STATUS
    for name in theirs.keys() - differences.keys():
        assert shape(name, ours[name][1], media) == shape(name, theirs[name][1], media), name


def test_yarn_api_client_makes_all_five_calls(planner):
    planner.serve()

    def bearer(request):
        request.headers["Authorization"] = f"Bearer {planner.token}"
        return request

    client = ResourceManager([planner.url], auth=bearer)

    def listed():
        reply = client.cluster_reservations(queue="plan", include_resource_allocations=True)
        return reply.data.get("reservations", [])

    def held(containers):
        wanted = stage(num_containers=containers, min_concurrency=containers)
        return definition(wanted | {"node-label-expression": "gpu"}, priority=3)

    named = {"reservation-id": client.cluster_new_reservation().data["reservation-id"]}
    client.cluster_submit_reservation(named | {"queue": "plan", "reservation-definition": held(2)})
    client.cluster_update_reservation(named | {"reservation-definition": held(4)})
    with pytest.raises(APIError, match="400"):
        client.cluster_update_reservation(named | {"reservation-definition": held(9)})

    [reservation] = listed()
    [allocation] = reservation["resource-allocations"]
    assert reservation["reservation-id"] == named["reservation-id"]
    assert (allocation["resource"]["memory"], allocation["node-label-expression"]) == (4096, "gpu")
    assert planner.get("/v1/reservations")["items"][0]["request"]["priority"] == -3

    client.cluster_delete_reservation(named["reservation-id"])
    assert listed() == []
