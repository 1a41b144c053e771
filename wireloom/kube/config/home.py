"""Finding the user's own kubeconfig, which is trusted."""

import os
from pathlib import Path

from . import fields
from .convert import CLUSTER_FILES, USER_FILES
from .documents import IN_FILE, KubeconfigError, parse_document
from .fields import Fields

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def find_home(kubeconfig: str | None, context: str | None) -> tuple[str, Fields, Fields]:
    """Where the home cluster's settings came from, its cluster and its user, with absolute paths."""
    paths = _paths(kubeconfig)
    if not paths:
        if context or not os.environ.get("KUBERNETES_SERVICE_HOST"):
            raise KubeconfigError(
                "there is no kubeconfig: pass --kubeconfig, set KUBECONFIG or create ~/.kube/config"
            )
        return "the Pod's service account", *_service_account()
    source = os.pathsep.join(map(str, paths))
    files = [read_kubeconfig(path) for path in paths]
    try:
        names = fields.entries(files, "context")
        if context and context not in names:
            raise KubeconfigError(
                f"there is no context {context!r}: choose from {', '.join(names) or 'none'}"
            )
        return source, *fields.select(files, context or "")
    except KubeconfigError as error:
        raise KubeconfigError(f"{source}: {error}") from None


def _paths(kubeconfig: str | None) -> list[Path]:
    listed = kubeconfig or os.environ.get("KUBECONFIG")
    names = [os.path.expanduser(name) for name in str(listed or "~/.kube/config").split(os.pathsep) if name]
    paths = [Path(name).absolute() for name in dict.fromkeys(names) if os.path.exists(name)]
    if listed and not paths:  # falling back would reach a cluster that the user did not mean
        setting = "--kubeconfig" if kubeconfig else "KUBECONFIG"
        raise KubeconfigError(f"the kubeconfig {listed} does not exist: correct {setting}")
    return paths


def read_kubeconfig(path: Path) -> Fields:
    try:
        with path.open("rb") as opened:
            file = Fields("", parse_document(opened.read(IN_FILE.size + 1), "the kubeconfig", IN_FILE))
        _resolve_paths(file, path.parent)
    except OSError as error:
        raise KubeconfigError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except KubeconfigError as error:
        raise KubeconfigError(f"{path}: {error}") from None
    return file


def _resolve_paths(file: Fields, folder: Path) -> None:
    """Before files are merged, since a path is relative to the file that has it."""
    for section, paths in (("cluster", CLUSTER_FILES), ("user", USER_FILES)):
        for entry in fields.entries([file], section).values():
            for field in paths:
                if field in entry:
                    entry.values[field] = str(folder / entry.text(field))
            plugin = entry.child("exec")
            if os.sep in plugin.text("command"):  # a bare name is looked up on PATH
                plugin.values["command"] = str(folder / plugin.text("command"))


def _service_account() -> tuple[Fields, Fields]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not (SERVICE_ACCOUNT / "token").exists():
        raise KubeconfigError(
            "there is no kubeconfig, and this Pod has no service account token: "
            "set automountServiceAccountToken, or pass --kubeconfig"
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    return Fields("cluster", cluster), Fields("user", {"tokenFile": str(SERVICE_ACCOUNT / "token")})
