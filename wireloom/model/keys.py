"""The name of one object in the fleet."""

from dataclasses import dataclass

from .errors import UsageError


@dataclass(frozen=True, order=True, slots=True)
class Key:
    """Where an object lives. `namespace` is empty for a cluster-scoped object."""

    cluster: str
    namespace: str
    name: str

    def __post_init__(self) -> None:
        try:
            parts = self.cluster + self.namespace + self.name
        except TypeError:
            raise UsageError(
                f'{self!r} takes strings: a cluster-scoped object has the namespace ""'
            ) from None
        # Kubernetes allows nearly anything in a name except a slash, so slashes separate unambiguously.
        if not self.cluster or not self.name or "/" in parts or "\0" in parts:
            raise UsageError(f"{self!r} needs a cluster and a name, and no part may contain '/'")

    def __str__(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Key":
        """Read `cluster/namespace/name`; a cluster-scoped key is `cluster//name` or `cluster/name`."""
        match text.split("/"):
            case [cluster, namespace, name]:
                return cls(cluster, namespace, name)
            case [cluster, name]:
                return cls(cluster, "", name)
        raise UsageError(f"{text!r} is not a key: write cluster/namespace/name")
