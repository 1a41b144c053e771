"""What a later release might add to the records that `redis_state.play` leaves."""

import json

# Lua's cjson would round the number and turn the empty list into an object.
VALUE = {"big": 2**60 + 1, "empty": [], "none": None, "text": 'a,"}]\\', "state": [{"error": 1}]}

# For each record: its hash, its field there (None for any), and the path to it within that JSON.
PLACES = {
    "Heartbeat": ("processes", "watcher", ()),
    "ControllerInfo": ("processes", "worker", ("controllers", "c")),
    "Member": ("clusters", "edge1", ()),
    "SecretRef": ("clusters", "edge1", ("secret",)),
    "Rejection": ("meta", "rejections", (0,)),
    "Health": ("health", "mgmt", ()),
    "BatchLease": ("tickets", None, ()),
    "LastFailure": ("troubles", "c:mgmt/ns/failing", ()),
    "LastRun": ("last-runs", "c:mgmt/ns/reading", ()),
    "LastWrites": ("last-writes", "c:mgmt/ns/reading", ()),
    "Entry": ("entries:example.com/v1/Widget:mgmt", "ns/reading", ()),
}


def edit(store, name, field, path=(), **fields):
    """Set fields of one record, and return it."""
    with store.connection.commands() as redis:
        key = store.connection.keys.prefix + name
        field = field or redis.hkeys(key)[0]
        record = whole = json.loads(redis.hget(key, field))
        for step in path:
            record = record[step]
        record.update(fields)
        if fields:
            redis.hset(key, field, json.dumps(whole))
    return record


def add_field(store, record):
    edit(store, *PLACES[record], later=VALUE)


def has_field(store, record):
    return edit(store, *PLACES[record]).get("later") == VALUE


def add_values(store):
    """A role, a state, a kind of pause and a kind of count that this release does not have."""
    prefix = store.connection.keys.prefix
    edit(store, *PLACES["LastFailure"], state="quarantined")
    edit(store, "meta", "pauses", **{"stage/two": "it is not its turn"})
    with store.connection.commands() as redis:
        redis.hset(prefix + "processes", "hook", json.dumps({"role": "webhook", "id": "hook"}))
        redis.zadd(prefix + "alive:webhook", {"hook": 2**40})
        redis.hset(prefix + "counts:mgmt", mapping={"c|denials|": 1, "c|runs|success|stage": 1})
