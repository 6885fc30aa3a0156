"""One script of valid and invalid reservation calls, to play against any server."""

import json
import time
import urllib.error
import urllib.request
from xml.etree import ElementTree

HOUR = 3_600_000
DAY = 24 * HOUR
JSON, XML = "application/json", "application/xml"


def to_xml(name, value):
    if isinstance(value, list):
        return "".join(to_xml(name, item) for item in value)
    if isinstance(value, dict):
        value = "".join(to_xml(*entry) for entry in value.items())
    return f"<{name}>{value}</{name}>"


def stage(**changes):
    usual = {
        "capability": {"memory": 1024, "vCores": 1},
        "num-containers": 2,
        "min-concurrency": 1,
        "duration": HOUR,
    }
    return changed(usual, changes)


def definition(*stages, interpreter=1, **changes):
    tomorrow = (int(time.time() * 1000) // DAY + 2) * DAY
    usual = {
        "arrival": tomorrow,
        "deadline": tomorrow + 3 * HOUR,
        "reservation-name": "nightly",
        "reservation-requests": {
            "reservation-request-interpreter": interpreter,
            "reservation-request": list(stages or [stage()]),
        },
    }
    return changed(usual, changes)


def changed(fields, changes):
    fields = fields | {name.replace("_", "-"): value for name, value in changes.items()}
    return {name: value for name, value in fields.items() if value is not None}


class Player:
    """Makes calls in one format, and keeps each one's status and reply under a name."""

    ROOTS = {
        "submit": "reservation-submission-context",
        "update": "reservation-update-context",
        "delete": "reservation-delete-context",
    }

    def __init__(self, url, media, wraps=True):
        self.url, self.media, self.wraps, self.seen = url, media, wraps, {}

    def send(self, name, path, data=None):
        url = f"{self.url}/ws/v1/cluster/reservation/{path}"
        url += f"{'&' if '?' in path else '?'}user.name=ana"
        request = urllib.request.Request(
            url, data, {"Accept": self.media, "Content-Type": self.media}
        )
        try:
            reply = urllib.request.urlopen(request, timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            self.seen[name] = (reply.status, reply.read().decode())
        return self.seen[name][1]

    def post(self, name, call, **fields):
        root, body = self.ROOTS[call], changed({}, fields)
        wrapped = {root: body} if self.wraps else body
        text = to_xml(root, body) if self.media == XML else json.dumps(wrapped)
        self.send(name, call, text.encode())

    def new_id(self):
        text = self.send("new id", "new-reservation", b"")
        if self.media == XML:
            return ElementTree.fromstring(text).findtext("reservation-id")
        reply = json.loads(text)
        return reply.get("new-reservation", reply)["reservation-id"]

    def submit(self, name, wanted, **changes):
        fields = {"queue": "plan", "reservation_id": self.new_id()} | changes
        self.post(name, "submit", reservation_definition=wanted, **fields)
        return fields["reservation_id"]

    def try_out(self, name, wanted, **changes):
        taken = self.submit(name, wanted, **changes)
        if self.seen[name][0] == 202:
            self.post(f"delete after {name}", "delete", reservation_id=taken)


def play(player):
    """The status and reply of each call, for a queue `plan` with 8 GiB and 8 cores."""
    send, post, try_out = player.send, player.post, player.try_out
    usual, unknown, listing = definition(), "reservation_1_9999", "list?queue=plan"
    start = usual["arrival"]

    send("list nothing", listing)
    first = player.submit("submit", usual)
    player.submit("submit again", usual, reservation_id=first)
    player.submit("submit another", definition(reservation_name="b"), reservation_id=first)
    send("list", listing)
    send("list by path", "list?queue=root.plan")
    send("list allocations", f"{listing}&include-resource-allocations=True")
    send("list by id", f"{listing}&reservation-id={first}&start-time=1&end-time=2")
    send("list by unknown id", f"{listing}&reservation-id={unknown}")
    send("list by malformed id", f"{listing}&reservation-id=x")
    send("list during", f"{listing}&start-time={start + 2 * HOUR}&end-time={start + 4 * HOUR}")
    send("list before", f"{listing}&start-time=0&end-time={start - HOUR}")
    send("list after", f"{listing}&start-time={start + 4 * HOUR}")
    send("list backwards", f"{listing}&start-time=9&end-time=5")
    send("list by malformed time", f"{listing}&start-time=x")
    send("list unknown queue", "list?queue=none")
    send("list no queue", "list")

    too_many = definition(stage(num_containers=100))
    for name, target, wanted in [
        ("update", first, definition(stage(num_containers=4))),
        ("update past the room", first, too_many),
        ("update to nothing", first, None),
        ("update unknown", unknown, usual),
        ("update malformed", "x", usual),
        ("update no id", None, usual),
    ]:
        post(name, "update", reservation_id=target, reservation_definition=wanted)
    send("list after updates", listing)
    for name, target in [("", first), (" again", first), (" malformed", "x"), (" no id", None)]:
        post(f"delete{name}", "delete", reservation_id=target)
    send("list after delete", listing)

    for interpreter in range(5):
        try_out(f"interpreter {interpreter}", definition(stage(), stage(), interpreter=interpreter))
    series = player.submit("recurring", definition(recurrence_expression=str(DAY // 2)))
    send("list recurring", f"{listing}&start-time={start + 9 * DAY}&end-time={start + 10 * DAY}")
    post("delete recurring", "delete", reservation_id=series)

    try_out("own id", usual, reservation_id="reservation_7_3")
    try_out("no id", usual, reservation_id=None)
    try_out("malformed id", usual, reservation_id="x")
    try_out("no queue", usual, queue=None)
    try_out("unknown queue", usual, queue="none")
    for name, wanted in {
        "no definition": None,
        "no stages": definition(reservation_requests=None),
        "no name": definition(reservation_name=None),
        "past arrival": definition(arrival=start - 3 * DAY),
        "past deadline": definition(arrival=start - 4 * DAY, deadline=start - 3 * DAY),
        "short window": definition(deadline=start + HOUR // 2),
        "long chain": definition(*[stage()] * 4, interpreter=2),
        "no room": too_many,
        "large gang": definition(stage(num_containers=9, min_concurrency=9)),
        "no gang": definition(stage(min_concurrency=None)),
        "uneven gangs": definition(stage(num_containers=3, min_concurrency=2)),
        "no containers": definition(stage(num_containers=0)),
        "large container": definition(stage(capability={"memory": 99999, "vCores": 1})),
        "no capability": definition(stage(capability=None)),
        "no duration": definition(stage(duration=0)),
        "period in words": definition(recurrence_expression="daily"),
        "negative period": definition(recurrence_expression="-1"),
        "short period": definition(recurrence_expression=str(HOUR)),
        "weekly period": definition(recurrence_expression=str(7 * DAY)),
    }.items():
        try_out(name, wanted)
    send("unparsable", "submit", b"<{")
    return player.seen
