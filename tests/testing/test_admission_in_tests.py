"""Admission handlers under the pytest plugin."""

import pytest
from support.api import CONFIG_MAP, WIDGET, WIDGET_CRD, manifest

from wireloom import App, Denied, Forbidden


def widget(name, size=1):
    return manifest(WIDGET, name, "default", spec={"size": size})


def refuse(ctx, request):
    raise Denied("not here")


def test_a_member_calls_the_handlers_that_select_it_as_soon_as_it_is_registered(wireloom_fleet):
    app = App()
    app.validate(WIDGET, clusters="tier=strict")(refuse)
    fleet = wireloom_fleet(app, members={"edge": {"tier": "strict"}}, crds=[WIDGET_CRD])
    with pytest.raises(Forbidden, match="not here"):
        fleet.cluster("edge").create(widget("a"))
    fleet.home.create(widget("a"))
    fleet.register("edge").create(widget("a"))
    with pytest.raises(Forbidden, match="not here"):
        fleet.register("edge", labels={"tier": "strict"}).create(widget("b"))


@pytest.mark.parametrize(("webhooks", "called"), [(True, "ab"), (None, "a"), (False, "")])
def test_optional_handlers_are_served_only_on_request(wireloom_fleet, webhooks, called):
    app = App()
    app.mutate(CONFIG_MAP, name="a")(lambda ctx, request: request.warn("a"))
    app.validate(CONFIG_MAP, name="b", optional=True)(lambda ctx, request: request.warn("b"))
    fleet = wireloom_fleet(app, webhooks=webhooks, crds=[WIDGET_CRD])
    fleet.home.create(manifest(CONFIG_MAP, "one", "default"))
    assert fleet.warnings == list(called)
