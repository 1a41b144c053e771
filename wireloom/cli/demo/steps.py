"""The demo's story. Each step acts, waits until the API servers show the result, and says what it saw."""

from collections.abc import Callable

from ...model.errors import WireloomError
from ...store.work_items import RUN_LEASE
from .stage import HOME, MEMBERS, Stage

PATIENCE = 60.0
WIDGETS = [f"widget-{number:02}" for number in range(1, 21)]  # in each cluster


def start_servers(stage: Stage) -> str:
    stage.start_servers()
    return f"{HOME} is the home cluster; {' and '.join(MEMBERS)} will join it"


def start_wireloom(stage: Stage) -> str:
    stage.start_wireloom()
    return "a watcher, a scheduler, two workers and Flower are up"


def register(stage: Stage) -> str:
    def all_ready() -> bool:
        ready = {name for name, health in stage.store.registry.health().items() if health.ready}
        return ready == set(stage.clusters)

    for member in MEMBERS:
        stage.clusters[HOME].register(stage.clusters[member])
    stage.wait(all_ready, "every cluster to be ready", PATIENCE)
    return "all three clusters are watched, with no restart"


def converge(stage: Stage) -> str:
    for name in WIDGETS:
        for cluster in stage.clusters.values():
            cluster.set_widget(name, size=1)
    _wait_until_settled(stage)
    return f"all {len(WIDGETS) * len(stage.clusters)} have a ConfigMap and a status"


def edit(stage: Stage) -> str:
    stage.clusters["edge1"].set_widget("widget-01", size=7)
    _wait_until_settled(stage, "edge1")
    return "its ConfigMap says 7"


def delete_child(stage: Stage) -> str:
    stage.clusters["edge2"].delete_child("widget-02")
    _wait_until_settled(stage, "edge2")
    return "it is back"


def ask_flower(stage: Stage) -> str:
    key = stage.clusters["edge1"].key("widget-01")
    tasks = stage.wait(lambda: stage.flower.reconciles_of(key), f"Flower to show {key}", PATIENCE)
    return f"found as the task {tasks[0]['name']}, which succeeded"


def kill_worker(stage: Stage) -> str:
    edits = [(cluster, name) for name in WIDGETS for cluster in stage.clusters.values()]
    halfway = len(edits) // 2
    for cluster, name in edits[:halfway]:
        cluster.set_widget(name, size=2)
    victim = stage.busy_worker() or stage.workers[0]
    stage.kill(victim)
    for cluster, name in edits[halfway:]:
        cluster.set_widget(name, size=2)
    _wait_until_settled(stage)
    return (
        f"all are up to date without {victim.name}; any key it held first waited out a {RUN_LEASE:g} s lease"
    )


def replace_worker(stage: Stage) -> str:
    worker = stage.add_worker()
    stage.wait_alive(worker)
    return f"{worker.name} has joined"


def _wait_until_settled(stage: Stage, *only: str) -> None:
    def unsettled() -> list[str]:
        return [key for name in only or stage.clusters for key in stage.clusters[name].unsettled()]

    try:
        stage.wait(lambda: not unsettled(), "the Widgets to be reconciled", PATIENCE)
    except WireloomError as error:
        keys = unsettled()
        raise WireloomError(f"{error}. Not up to date ({len(keys)}): {', '.join(keys[:3])}") from None


STORY: dict[str, Callable[[Stage], str]] = {
    "Start three Kubernetes API servers and Redis": start_servers,
    "Start Wireloom with the example operator, which gives each Widget a ConfigMap": start_wireloom,
    f"Register the members: a kubeconfig Secret for each, in {HOME}": register,
    f"Create {len(WIDGETS)} Widgets in each cluster": converge,
    "Edit a Widget: set the size of widget-01 in edge1 to 7": edit,
    "Delete a child: the ConfigMap of widget-02 in edge2": delete_child,
    "Search Flower for the key edge1/default/widget-01": ask_flower,
    "Edit every Widget, and kill a worker with SIGKILL halfway through": kill_worker,
}
