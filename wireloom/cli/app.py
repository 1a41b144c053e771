"""The commands, and the examples in their help."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer
from typer.core import TyperGroup

from .commands import (
    cluster,
    crds,
    deletes,
    doctor,
    flower,
    get,
    pause,
    plan,
    queue,
    rbac,
    roles,
    rollout,
    run,
    status,
    uninstall,
    why,
)
from .demo import demo
from .flags import takes_apps, with_flags
from .operator_commands import WithOperatorCommands
from .operator_flags import WithOperatorFlags
from .reloading import WithReload


def _examples(*lines: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  wireloom {line}" for line in lines)])  # \b stops rewrapping


def _group(cls: type[TyperGroup] = TyperGroup) -> typer.Typer:
    return typer.Typer(
        cls=cls,
        add_completion=cls is not TyperGroup,  # Only `wireloom` itself has the completion flags.
        rich_markup_mode=None,  # Rich's boxes would cut variables' names short, and fold error messages
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def _add(group: typer.Typer, name: str, function: Callable[..., None], *examples: str) -> None:
    cls = WithReload if function is run.run else WithOperatorFlags if takes_apps(function) else None
    group.command(name, cls=cls, epilog=_examples(*examples))(with_flags(function))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wireloom {version('wireloom')}")
        raise typer.Exit


app = _group(WithOperatorCommands)


@app.callback(no_args_is_help=True, epilog=_examples("run operator.py", "get pods", "queue list --help"))
def _wireloom(
    _version: Annotated[
        bool,
        typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Run Kubernetes operators, written in Python, over a fleet of clusters.

    Every flag has a WIRELOOM_* variable, which its help names. The flag wins.
    """


_add(
    app,
    "run",
    run.run,
    "run operator.py --workers 2",
    "run operator.py --reload",
    "run operator.py --redis redis://localhost:6379",
)
_add(app, "watcher", roles.watcher, "watcher operator.py --redis redis://localhost:6379")
_add(app, "scheduler", roles.scheduler, "scheduler --redis redis://localhost:6379")
_add(app, "worker", roles.worker, "worker operator.py --redis redis://localhost:6379 --concurrency 8")
_add(app, "webhook", roles.webhook, "webhook operator.py --webhook-url https://hooks.example.com:9443")
_add(app, "flower", flower.flower, "flower", "flower --port 8080 --max-tasks 50000")
_add(
    app,
    "get",
    get.get,
    "get pods",
    "get po -n kube-system -l k8s-app=kube-dns -o wide",
    "get widgets.example.com blue --cluster edge1 -o yaml",
)
_add(app, "status", status.status, "status", "status --cluster edge1 -o json")
_add(app, "why", why.why, "why edge1/default/blue", "why mgmt//node-1 --controller bgp-host-endpoint -o json")
_add(app, "pause", pause.pause, "pause --controller widget --reason 'bad release'", "pause --cluster edge1")
_add(app, "resume", pause.resume, "resume --controller widget", "resume --all")
_add(app, "doctor", doctor.doctor, "doctor operator.py", "doctor operator.py --cluster edge1 -o json")
_add(
    app,
    "crds",
    crds.crds,
    "crds operator.py | kubectl apply --server-side -f -",
    "crds operator.py --apply --dry-run",
    "crds operator.py --apply --from-kubeconfig admins.yaml",
)
_add(app, "rbac", rbac.rbac, "rbac operator.py | kubectl apply -f -", "rbac operator.py --for member")
_add(app, "plan", plan.plan, "plan operator.py", "plan operator.py --cluster edge1 --controller widget")
_add(app, "uninstall", uninstall.uninstall, "uninstall operator.py --dry-run", "uninstall operator.py")

_cluster = _group()
app.add_typer(
    _cluster,
    name="cluster",
    help="Add, list and remove the clusters of the fleet.",
    epilog=_examples("cluster add edge1 --from-context kind-edge1", "cluster list"),
    no_args_is_help=True,
)
_add(
    _cluster,
    "add",
    cluster.add,
    "cluster add edge1 --from-kubeconfig edge1.yaml --label region=eu",
    "cluster add edge2 operator.py --from-context kind-edge2 --create-account",
)
_add(_cluster, "list", status.list_clusters, "cluster list", "cluster list -o json")
_add(_cluster, "remove", cluster.remove, "cluster remove edge1", "cluster remove argocd/cluster-edge1")
_add(_cluster, "move-home", cluster.move_home, "cluster move-home --context new-mgmt")

_deletes = _group()
app.add_typer(
    _deletes,
    name="deletes",
    help="List the deletions that are held, and approve them.",
    epilog=_examples("deletes list", "deletes approve --controller widget"),
    no_args_is_help=True,
)
_add(_deletes, "list", deletes.list_held, "deletes list", "deletes list --controller widget -o json")
_add(_deletes, "approve", deletes.approve, "deletes approve edge1/default/blue", "deletes approve --all")

_queue = _group()
app.add_typer(_queue, name="queue", epilog=_examples("queue", "queue list --state failing"))
_queue.callback(invoke_without_command=True)(with_flags(queue.summary))
_add(_queue, "list", queue.list_keys, "queue list --state failing", "queue list --controller widget -o json")
_add(
    _queue,
    "retry",
    queue.retry,
    "queue retry edge1/default/blue",
    "queue retry --controller widget",
    "queue retry --all",
)
_add(_queue, "forget", queue.forget, "queue forget old-widget")

_rollout = _group()
app.add_typer(
    _rollout,
    name="rollout",
    help="See where a new revision stands, move it on, or take it back.",
    epilog=_examples("rollout status", "rollout abort"),
    no_args_is_help=True,
)
_add(_rollout, "status", rollout.status, "rollout status", "rollout status v2 --wait --wait-timeout 3600")
_add(_rollout, "promote", rollout.promote, "rollout promote", "rollout promote v2 --all")
_add(_rollout, "abort", rollout.abort, "rollout abort")
_add(_rollout, "retry", rollout.retry, "rollout retry", "rollout retry v1")
_add(app, "demo", demo, "demo", "demo --once")
