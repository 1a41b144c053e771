"""An object that fails its model is never passed off as absent."""

import pytest
from support.api import CONFIG_MAP, GADGET, manifest

from wireloom import App, Client, InvalidObject, Key, Model, Resource, UsageError
from wireloom.model.events import EVENT

CLEAN = "example.com/clean"
TYPO = {"spec": {"size": "planted"}}


class GadgetSpec(Model):
    size: int = 1
    site: str = "a"


class Gadget(Resource, api_version="example.com/v1", scope="Cluster"):
    spec: GadgetSpec = GadgetSpec()


def events_about(home, obj):
    events = home.list(EVENT, namespace="default")
    return {
        one["reason"]: one for one in events if one["involvedObject"].get("uid") == obj["metadata"]["uid"]
    }


def names(objects):
    return [one.metadata.name for one in objects]


def test_a_controller_that_lists_and_prunes_keeps_the_claim_of_an_invalid_object(start_rig, home):
    app = App()

    @app.controller(singleton="fleet", reads=[Gadget, CONFIG_MAP], writes=[CONFIG_MAP])
    def claims(ctx, key):
        wanted = names(ctx.list(Gadget))
        for name in wanted:
            ctx.apply(manifest(CONFIG_MAP, name, home.namespace))
        for claim in ctx.list(CONFIG_MAP, namespace=home.namespace):
            if claim["metadata"]["name"] not in wanted:
                ctx.delete(claim)

    rig = start_rig(app)
    gadget = home.create(GADGET, "g")
    rig.settle()
    home.patch(GADGET, "g", TYPO)
    [error] = rig.errors()
    assert error.startswith("InvalidObject: Gadget g is invalid: spec.size: Input should be")
    assert home.get(CONFIG_MAP, "g")
    assert "planted" not in events_about(home, gadget)["Invalid"]["message"]

    home.create(GADGET, "later")
    home.patch(GADGET, "g", {"spec": {"size": 2}})
    rig.settle()
    assert home.get(CONFIG_MAP, "later")


def test_only_a_read_that_it_matches_fails_unless_it_is_set_aside(start_rig, home):
    app, answers = App(), {}
    by_model = app.index(Gadget)(lambda gadget: gadget.spec.site)
    by_dict = app.index(GADGET)(lambda gadget: gadget["spec"]["site"])
    reads = {
        "all": lambda ctx, **options: ctx.list(Gadget, **options),
        "live": lambda ctx, **options: ctx.list(Gadget, live=True, **options),
        "other labels": lambda ctx, **options: ctx.list(Gadget, labels="good", **options),
        "by model": lambda ctx, **options: ctx.list(Gadget, index=(by_model, "a"), **options),
        "by model, live": lambda ctx, **options: ctx.list(
            Gadget, index=(by_model, "a"), live=True, **options
        ),
        "by dict": lambda ctx, **options: ctx.list(Gadget, index=(by_dict, "a"), **options),
        "lookup": lambda ctx, **options: ctx.lookup(by_model, "a", **options).values(),
    }

    @app.controller(singleton="fleet", reads=[Gadget])
    def reader(ctx, key):
        for title, read in reads.items():
            invalid, fails = {}, False
            try:
                read(ctx)
            except InvalidObject:
                fails = True
            answers[title] = (fails, names(read(ctx, set_aside=invalid)), list(invalid))

    home.create(GADGET, "bad", spec={"size": "planted", "site": "b"})
    home.create(GADGET, "good", metadata={"labels": {"good": "yes"}}, spec={"site": "a"})
    assert start_rig(app).errors() == []
    matched, missed = (True, ["good"], [Key("mgmt", "", "bad")]), (False, ["good"], [])
    assert answers == dict.fromkeys(reads, matched) | dict.fromkeys(["other labels", "by dict"], missed)


def test_an_object_on_which_an_index_function_raises_is_invalid_unless_it_only_lacks_the_field(
    start_rig, home
):
    app, found, invalid = App(), [], {}
    by_size = app.index(GADGET)(lambda gadget: str(int(gadget["spec"].get("size"))))

    @app.controller(singleton="fleet", reads=[GADGET])
    def reader(ctx, key):
        found.extend(
            one["metadata"]["name"] for one in ctx.list(GADGET, index=(by_size, "1"), set_aside=invalid)
        )
        ctx.lookup(by_size, "1")

    home.create(GADGET, "no-spec")
    for name, spec in {"no-size": {}, "good": {"size": 1}, "other": {"size": 2}, "bad": TYPO["spec"]}.items():
        home.create(GADGET, name, spec=spec)
    [error] = start_rig(app).errors()
    assert error == "InvalidObject: Gadget bad is invalid: the index function <lambda> raised ValueError"
    assert (found, list(invalid)) == (["good"], [Key("mgmt", "", "bad")])


def test_a_client_lists_alike(home):
    home.create(GADGET, "bad", **TYPO)
    with Client(home.server.kubeconfig) as client:
        with pytest.raises(InvalidObject, match="Gadget bad"):
            client.list(Gadget)
        with pytest.raises(UsageError, match="set_aside= takes a dict"):
            client.list(Gadget, set_aside=True)
        assert client.list(Gadget, set_aside=(invalid := {})) == []
    assert [error.obj["spec"] for error in invalid.values()] == [TYPO["spec"]]


@pytest.mark.parametrize("generation_only", [False, True])
def test_its_key_waits_and_its_finalizer_stays_until_it_is_mended(start_rig, home, generation_only):
    app, calls = App(), []
    controller = app.controller(Gadget, name="gadget", generation_only=generation_only)
    controller(lambda ctx, key: calls.append("run")).finalizer(CLEAN)(
        lambda ctx, key: calls.append(ctx.get(Gadget, key).spec.size)
    )
    rig = start_rig(app)
    gadget = home.create(GADGET, "g")
    rig.settle()
    home.patch(GADGET, "g", TYPO)
    [outcome] = rig.settle()
    assert (outcome.last_failure.state, outcome.after) == ("terminal", None)

    home.delete(GADGET, "g")
    rig.settle()
    assert home.get(GADGET, "g")["metadata"]["finalizers"] == [CLEAN]
    event = events_about(home, gadget)["CleanUpBlocked"]
    assert (event["type"], "spec.size" in event["message"]) == ("Warning", True)

    home.patch(GADGET, "g", {"spec": {"size": 7}})
    rig.settle()
    assert (calls, home.get(GADGET, "g")) == (["run", 7], None)
