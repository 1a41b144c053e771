"""The Dockerfile and compose.yaml on a Docker engine. The tests share one `up`, which the last ends."""

import base64
import json
import shutil
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from support.api import CONFIG_MAP, ROOT, WIDGET_CRD, Api
from support.installation import eventually

from wireloom.cli.demo.flower import Flower
from wireloom.local import LocalFleet

from ..cluster import wait_until_refused
from ..image import redis_image
from .engine import Engine, needs_engine
from .project import FLOWER_PASSWORD, OWN_IMAGE, RUN_AS, Project
from .python_image import needs_debian, python_image

pytestmark = [*needs_engine, needs_debian]

IMAGE = "localhost/wireloom"
PYTHON = "docker.io/library/python:3.11-slim"
UP = "up", "--build", "--wait", "--wait-timeout=300", "--scale=worker=3"
ROLES = {"watcher-1", "scheduler-1", "worker-1", "worker-2", "worker-3"}
CONTAINERS = {*ROLES, "flower-1", "redis-1", "webhook-1"}
FLOWER = Flower(5555, "admin", FLOWER_PASSWORD)


@pytest.fixture(scope="module")
def docker(tmp_path_factory):
    """An engine that has built the Dockerfile."""
    with ExitStack() as stack:
        engine = Engine(stack)
        libraries = (OWN_IMAGE / "requirements.txt").read_text().split()
        base = python_image(PYTHON, tmp_path_factory.mktemp("base"), libraries)
        engine.wait_until_ready()
        engine.load(base)
        del base  # 200 MB
        engine.load(redis_image("docker.io/library/redis:8.8"))
        engine("build", f"--tag={IMAGE}", ROOT)
        yield engine


@pytest.fixture(scope="module")
def api():
    """A cluster of its own, since the installation takes every Widget in every namespace."""
    with LocalFleet(["mgmt"]) as fleet:
        api = Api(fleet["mgmt"])
        with api.client:
            api.install(WIDGET_CRD)
            yield api


@pytest.fixture(scope="module")
def project(docker, api, tmp_path_factory):
    project = Project(docker, api.server, tmp_path_factory.mktemp("project"))
    project("build", "watcher")  # Without BuildKit, `up` would do the same steps for five services at once.
    done = docker.attempt(*project.arguments(), *UP)
    assert done.returncode == 0, done.stderr + project("logs")
    return project


@pytest.fixture
def compose(project, request):
    """The project, whose logs are shown if the test fails."""
    failures = request.session.testsfailed
    yield project
    if request.session.testsfailed > failures:
        print(project("logs", "--tail=40"))


def status_of_flower(login):
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
    with closing(HTTPConnection("127.0.0.1", FLOWER.port, timeout=60)) as connection:
        connection.request("GET", "/", headers=headers)
        return connection.getresponse().status


def data_of(api, name):
    return (api.get(CONFIG_MAP, name) or {}).get("data")


def test_the_image_runs_wireloom_and_not_as_root(docker):
    assert "kind: CustomResourceDefinition" in docker("run", "--rm", IMAGE, "crds", "labs")
    assert docker("run", "--rm", "--entrypoint=id", IMAGE).startswith("uid=1000(wireloom) gid=1000(wireloom)")


def test_a_uid_that_openshift_would_give_has_a_name_and_a_home_to_write_in(docker):
    script = "import getpass, pathlib; (pathlib.Path.home() / '.cache').mkdir(); print(getpass.getuser())"
    name = docker("run", "--rm", "--user=1000650000:0", "--entrypoint=python", IMAGE, "-c", script)
    assert name == "wireloom\n"


def test_the_pxe_target_adds_dnsmasq_and_the_loaders(docker):
    docker("build", "--target=pxe", "--tag=localhost/pxe", ROOT)
    script = "dnsmasq --version && cat /usr/lib/ipxe/undionly.kpxe /usr/lib/ipxe/ipxe.efi >/dev/null"
    assert "Dnsmasq version" in docker("run", "--rm", "--entrypoint=sh", "localhost/pxe", "-c", script)


def test_a_checkouts_env_files_and_kubeconfig_stay_out_of_a_build(docker, tmp_path):
    private = ".env", "kubeconfig", ".git/config", "examples/a/.env", "examples/a/b.env"
    for name in (*private, "examples/a/a.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    shutil.copy(ROOT / ".dockerignore", tmp_path)
    (tmp_path / "Dockerfile").write_text(f"FROM {PYTHON}\nCOPY . /source\n")
    image = docker("build", "--quiet", tmp_path).strip()
    assert docker("run", "--rm", image, "find", "/source", "-type", "f") == "/source/examples/a/a.py\n"


def test_every_service_is_healthy_at_its_first_start(compose):
    restarts = {name: one["RestartCount"] for name, one in compose.containers().items()}
    assert restarts == dict.fromkeys(CONTAINERS, 0)
    eventually(lambda: {one["Status"] for one in compose.health().values()} == {"healthy"})


def test_a_mounted_operator_and_one_in_the_image_reconcile_widgets(compose, api):
    api.widget("first", size=4)
    eventually(lambda: data_of(api, "first") == {"size": "4"})
    eventually(lambda: data_of(api, "first-banner") == {"text": "8 wide"})


def test_the_api_server_gets_a_refusal_through_the_webhooks_published_port(compose, api):
    api.widget("taken")
    wait_until_refused(api, "taken", "mgmt/default")


def test_the_roles_run_as_the_chosen_user_whose_home_has_the_plugins_cache(compose):
    owner = compose("exec", "watcher", "sh", "-c", "stat --format=%u:%g ~/.kube/cache/example-login")
    assert owner == f"{RUN_AS}:{RUN_AS}\n"


def test_flower_shows_that_each_worker_reconciles(compose, api):
    inside, names = compose.docker.network.inside, []

    def all_have_worked():
        names.append(f"shared-{len(names)}")
        api.widget(names[-1])
        tasks = inside(lambda: FLOWER.reconciles_of("mgmt/default/shared-"))
        return len({task["worker"] for task in tasks}) == 3

    eventually(all_have_worked, "three workers to reconcile a Widget", timeout=60)


@pytest.mark.parametrize(("login", "status"), [(FLOWER.login, 200), ("admin:a$b", 401), ("", 401)])
def test_flowers_published_port_wants_the_whole_password(compose, login, status):
    assert compose.docker.network.inside(lambda: status_of_flower(login)) == status


def test_wireloom_status_works_in_a_container(compose):
    def roles():
        rows = json.loads(compose("exec", "watcher", "wireloom", "status", "--output=json"))
        return sorted(row["role"] for row in rows if row["type"] == "process")

    eventually(lambda: roles() == ["scheduler", "watcher", "webhook", "worker", "worker", "worker"])


def test_redis_wants_its_password_and_names_one_that_a_url_cannot_hold(compose):
    assert "NOAUTH" in compose("exec", "redis", "sh", "-c", "unset REDISCLI_AUTH; redis-cli ping")
    done = compose.docker.attempt(*compose.arguments(REDIS_PASSWORD="base/64+="), "run", "--rm", "redis")
    assert done.returncode == 1
    assert "REDIS_PASSWORD goes into a URL" in done.stderr


def test_a_second_up_replaces_nothing(compose):
    def starts():
        return {name: one["State"]["StartedAt"] for name, one in compose.containers().items()}

    before = starts()
    compose(*UP)
    assert starts() == before


def test_every_health_check_can_fail_and_pass_again(compose):
    """Redis and Flower are frozen. The roles say that they have lost Redis, but the webhook needs none."""

    def all_fail():
        health = compose.health()
        failing = {name: one["Log"][-1]["Output"] for name, one in health.items() if one["FailingStreak"]}
        return set(failing) == CONTAINERS - {"webhook-1"} and all("Redis" in failing[name] for name in ROLES)

    frozen = [compose.program_of(name) for name in ("redis-1", "flower-1")]
    try:
        for pid in frozen:
            compose.docker.send_signal("STOP", pid)
        eventually(all_fail)
    finally:
        for pid in frozen:
            compose.docker.send_signal("CONT", pid)
    eventually(lambda: not any(one["FailingStreak"] for one in compose.health().values()))


def test_a_killed_scheduler_returns_and_work_goes_on(compose, api):
    def starts():
        return compose("logs", "scheduler").count("scheduler started")

    before = starts()
    compose.docker.send_signal("KILL", compose.program_of("scheduler-1"))
    eventually(lambda: compose.containers()["scheduler-1"]["RestartCount"] == 1)
    eventually(lambda: starts() > before, timeout=60)  # Its last offer could dispatch the Widget without it.
    api.widget("later", size=5)
    eventually(lambda: data_of(api, "later") == {"size": "5"}, timeout=60)


def test_down_ends_every_container_cleanly_within_the_grace_period(compose):
    began = time.time()
    compose("down")
    window = f"--since={began}", f"--until={time.time()}"
    ends = compose.docker("events", *window, "--filter=event=die", "--format={{json .Actor.Attributes}}")
    statuses = {
        end["name"].removeprefix("wireloom-"): end["exitCode"] for end in map(json.loads, ends.splitlines())
    }
    assert statuses == dict.fromkeys(CONTAINERS, "0")  # Docker's kill at the end of the period gives 137.
    assert not compose.containers()
