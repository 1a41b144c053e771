"""`wake`, from a process that is none of the roles."""

import pytest
from support.rig import widget_operator

from wireloom import Key, UsageError, WireloomError, wake


def test_it_runs_the_key_of_an_installation_that_is_named_or_in_the_environment(
    installation, start_rig, home, monkeypatch
):
    home.widget("a")
    rig, key = start_rig(widget_operator(lambda ctx, widget: None)[0]), Key("mgmt", home.namespace, "a")
    assert rig.ran() == ["a"]
    wake("widget", key, redis=installation.options["redis"], installation=installation.name)
    assert rig.ran() == ["a"]

    monkeypatch.setenv("WIRELOOM_REDIS", installation.options["redis"])
    monkeypatch.setenv("WIRELOOM_INSTALLATION", installation.name)
    for _ in range(3):
        wake("widget", str(key))
    assert rig.ran() == ["a"]

    with pytest.raises(WireloomError, match="no controller is named 'widgets': there are widget"):
        wake("widgets", key)
    with pytest.raises(WireloomError, match="no cluster named 'default'"):
        wake("widget", "default/a")
    with pytest.raises(UsageError, match="takes a controller and a key"):
        wake(key, "widget")
    assert rig.ran() == []
