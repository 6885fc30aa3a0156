"""Gives most generated calls values that parse, since to OpenAPI a time is just a string."""

import random

import schemathesis

TIMES = ["now", "+1h", "+2h", "+26h", "+400d", 0, "1970-01-01T00:00Z", "9999-12-31T23:59:59.999Z"]
DURATIONS = ["0", "1ms", "1m", "1h", "30d", "2900000d"]
SIZES = [{"gpu": 5}, {"vcores": 1, "memory": "1G"}, {"gpu": 0}, {"vcores": 10**14}]
MEANINGFUL = {
    **dict.fromkeys(["arrival", "deadline", "at", "from", "until", "occurrence", "before"], TIMES),
    **dict.fromkeys(["submitted", "submitted_from", "submitted_until", "ends_before"], TIMES),
    **dict.fromkeys(["containers", "gang"], [1, 1, 2, 8, 10**9]),
    **dict.fromkeys(["id", "reservation", "allocation", "ask"], range(1, 9)),
    "duration": DURATIONS,
    "by": [*DURATIONS, "user", "queue"],
    "wait": ["1ms"],
    "labels": ["gpu", "!gpu", "ALL", "NO_LABEL"],
    "resources": SIZES,
    "resource": ["gpu", "vcores"],
    "queue": ["default"],
    "name": ["gpu-1", "cpu-9", "a100", "new"],
    "nodes": [["gpu-1"], ["cpu"]],
    "repeat": [None, None, "30d", "FREQ=WEEKLY;COUNT=3"],
    "timezone": ["UTC", "Pacific/Apia"],
}
OPTIONAL = ["skip", "ends_before", "timezone", "user", "submitted", "priority", "interpreter"]
STAGE = {"containers": 1, "duration": "1h", "resources": {"gpu": 1}}
applications: list[int] = []


def mend(value: object, dice: random.Random) -> None:
    if isinstance(value, list):
        for item in value:
            mend(item, dice)
    elif isinstance(value, dict):
        for key in value:
            if key in MEANINGFUL and dice.random() < 0.95:
                choice = dice.choice(MEANINGFUL[key])
                is_list = key == "labels" and isinstance(value[key], list)
                value[key] = [choice] if is_list else choice
            else:
                mend(value[key], dice)


@schemathesis.hook
def before_call(context: object, case: schemathesis.Case, kwargs: object) -> None:
    dice = random.Random(repr((case.path_parameters, case.query, case.body)))
    if dice.random() < 0.8:
        if isinstance(case.body, dict) and "stages" in case.body:
            kept = {key: value for key, value in case.body.items() if key not in OPTIONAL}
            case.body = {**kept, "stages": [dict(STAGE) for _ in range(dice.randint(1, 2))]}
        mend([case.path_parameters, case.query, case.body], dice)
        if isinstance(size := (case.query or {}).get("resources"), dict):
            case.query["resources"] = ",".join(f"{name}={amount}" for name, amount in size.items())
        if case.path.startswith("/v1/applications/") and applications:
            case.path_parameters["id"] = dice.choice(applications)
    # The run must not revoke its own token.
    if case.path == "/v1/tokens/{id}" and str(case.path_parameters.get("id")) == "1":
        case.path_parameters["id"] = 2


@schemathesis.hook
def after_call(context: object, case: schemathesis.Case, response: schemathesis.Response) -> None:
    if case.path == "/v1/applications" and response.status_code == 201:
        applications.append(response.json()["id"])
