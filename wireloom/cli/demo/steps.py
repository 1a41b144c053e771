"""The demo's steps. Each acts, waits until the API servers show the result, and says what it saw."""

from collections.abc import Callable

from ...model.errors import WireloomError
from ...store.work_items import RUN_LEASE
from .environment import HOME, MEMBERS, RINGS, Demo

STEP_TIMEOUT = 60.0
WIDGETS = [f"widget-{number:02}" for number in range(1, 21)]  # in each cluster


def start_servers(demo: Demo) -> str:
    demo.start_servers()
    return f"{HOME} is the home cluster; {' and '.join(MEMBERS)} will join it"


def start_wireloom(demo: Demo) -> str:
    demo.start_wireloom()
    return "a watcher, a scheduler, two workers and Flower are up"


def register(demo: Demo) -> str:
    def all_ready() -> bool:
        ready = {name for name, health in demo.store.registry.health().items() if health.ready}
        return ready == set(demo.clusters)

    for member in MEMBERS:
        demo.clusters[HOME].register(demo.clusters[member], {"ring": RINGS[member]})
    demo.wait(all_ready, "every cluster to be ready", STEP_TIMEOUT)
    return "all three clusters are watched, with no restart"


def converge(demo: Demo) -> str:
    for name in WIDGETS:
        for cluster in demo.clusters.values():
            cluster.set_widget(name, size=1)
    _wait_until_reconciled(demo)
    return f"all {len(WIDGETS) * len(demo.clusters)} have a ConfigMap and a status"


def edit(demo: Demo) -> str:
    demo.clusters["edge1"].set_widget("widget-01", size=7)
    _wait_until_reconciled(demo, "edge1")
    return "its ConfigMap says 7"


def delete_child(demo: Demo) -> str:
    demo.clusters["edge2"].delete_child("widget-02")
    _wait_until_reconciled(demo, "edge2")
    return "it is back"


def ask_flower(demo: Demo) -> str:
    key = demo.clusters["edge1"].key("widget-01")
    tasks = demo.wait(lambda: demo.flower.reconciles_of(key), f"Flower to show {key}", STEP_TIMEOUT)
    return f"found as the task {tasks[0]['name']}, which succeeded"


def release_bug(demo: Demo) -> str:
    def halted() -> str | None:
        report = demo.store.rollout_reports.read()
        progress = report.rollouts.get("v2") if report else None
        return progress.message if progress and progress.state == "halted" else None

    demo.bad_worker = demo.release_with_typo("v2")
    return demo.wait(halted, "the rollout to halt", STEP_TIMEOUT).partition(" Deploy")[0]


def edit_during_halt(demo: Demo) -> str:
    for cluster in demo.clusters.values():
        cluster.set_widget("widget-03", size=5)
    _wait_until_reconciled(demo, HOME, "edge2")
    if (harmed := {item.key.cluster for item in demo.store.trials.failed_on()}) != {"edge1"}:
        raise WireloomError(f"keys should fail in edge1 alone, and do in {sorted(harmed)}")
    return f"v1 has handled it in {HOME} and edge2; keys fail only in edge1"


def abort_rollout(demo: Demo) -> str:
    demo.run("rollout", "abort")
    _wait_until_reconciled(demo)
    if demo.bad_worker:
        demo.kill(demo.bad_worker)
    return "v1 has edge1 again, and has handled the edit there"


def kill_worker(demo: Demo) -> str:
    edits = [(cluster, name) for name in WIDGETS for cluster in demo.clusters.values()]
    halfway = len(edits) // 2
    for cluster, name in edits[:halfway]:
        cluster.set_widget(name, size=2)
    victim = demo.busy_worker() or demo.workers[0]
    demo.kill(victim)
    for cluster, name in edits[halfway:]:
        cluster.set_widget(name, size=2)
    _wait_until_reconciled(demo)
    return (
        f"all are up to date without {victim.name}; any key it held first waited out a {RUN_LEASE:g} s lease"
    )


def replace_worker(demo: Demo) -> str:
    worker = demo.add_worker()
    demo.wait_alive(worker)
    return f"{worker.name} has joined"


def _wait_until_reconciled(demo: Demo, *only: str) -> None:
    def out_of_date() -> list[str]:
        return [key for name in only or demo.clusters for key in demo.clusters[name].out_of_date()]

    try:
        demo.wait(lambda: not out_of_date(), "the Widgets to be reconciled", STEP_TIMEOUT)
    except WireloomError as error:
        keys = out_of_date()
        raise WireloomError(f"{error}. Not up to date ({len(keys)}): {', '.join(keys[:3])}") from None


STEPS: dict[str, Callable[[Demo], str]] = {
    "Start three Kubernetes API servers and Redis": start_servers,
    "Start Wireloom with the example operator, which gives each Widget a ConfigMap": start_wireloom,
    f"Register the members: a kubeconfig Secret for each, in {HOME}": register,
    f"Create {len(WIDGETS)} Widgets in each cluster": converge,
    "Edit a Widget: set the size of widget-01 in edge1 to 7": edit,
    "Delete a child: the ConfigMap of widget-02 in edge2": delete_child,
    "Search Flower for the key edge1/default/widget-01": ask_flower,
    "Release v2, which has a typo, with edge1 as the canary": release_bug,
    "Edit a Widget in each cluster while the rollout is halted": edit_during_halt,
    "Run `wireloom rollout abort`": abort_rollout,
    "Edit every Widget, and kill a worker with SIGKILL halfway through": kill_worker,
}
