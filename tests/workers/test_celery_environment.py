"""The variables and files of a user's own Celery have no say in ours."""

import pytest
from redis import Redis
from support.api import ROOT, WIDGET
from support.flower_site import Flower
from support.installation import eventually

from wireloom.local import RedisServer
from wireloom.store.broker.celery_app import celery_app


@pytest.fixture
def theirs():
    with RedisServer() as server:
        yield server


def test_every_role_and_flower_ignore_them_and_an_operators_own_app_does_not(
    installation, home, theirs, tmp_path, monkeypatch
):
    for name in "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND":
        monkeypatch.setenv(f"CELERY_{name}", theirs.url)
    others = {
        "CELERY_LOG_LEVEL": "INFO",
        "CELERY_LOG_FILE": str(tmp_path / "obeyed"),
        "CELERY_SKIP_CHECKS": "true",
        "CELERY_CUSTOM_WORKER_POOL": "absent:Pool",
        "CELERY_LOADER": "default",
        "DJANGO_SETTINGS_MODULE": "absent",
        "FLOWER_UNAUTHENTICATED_API": "true",
        "FLOWER_URL_PREFIX": "elsewhere",
        "PYTHONPATH": str(tmp_path),
    }
    for name, value in others.items():
        monkeypatch.setenv(name, value)
    for name in "celeryconfig.py", "flowerconfig.py":
        (tmp_path / name).write_text(f"open({str(tmp_path / 'obeyed')!r}, 'w').close()")

    installation.start_all(ROOT / "tests/apps/own_celery.py", concurrency=1)
    flower = Flower(installation)
    flower.wait_for_a_worker()
    home.widget("w")
    task, *_ = eventually(lambda: flower.finished_tasks(f"mgmt/{home.namespace}/w"))
    assert task["state"] == "SUCCESS"
    for path in "/", "/broker", f"/task/{task['uuid']}", "/api/tasks":
        assert [flower.ask(path, login=login).status for login in ("", None)] == [401, 200]

    assert home.get(WIDGET, "w")["metadata"]["annotations"]["celery"].split() == [theirs.url] * 3
    assert not (tmp_path / "obeyed").exists()
    with Redis.from_url(theirs.url) as redis:
        assert redis.keys() == []


@pytest.mark.parametrize("name", ["CELERY_CONFIG_MODULE", "CELERY_LOADER", "CELERY_RESULT_BACKEND"])
def test_a_module_that_a_variable_names_is_not_loaded(installation, monkeypatch, name):
    monkeypatch.setenv(name, "absent")
    app = celery_app(installation.store.connection)
    app.loader.init_worker()
    assert type(app.backend).__name__ == "DisabledBackend"
    assert app.connection_for_write().transport_cls == "wireloom"
