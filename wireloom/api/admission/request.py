"""What an admission handler is asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, TypeVar

from ...model.errors import UsageError
from ...model.keys import Key

T = TypeVar("T")

Operation: TypeAlias = Literal["CREATE", "UPDATE", "DELETE"]


@dataclass(frozen=True, kw_only=True)
class UserInfo:
    """Who makes a request, as the cluster has authenticated them."""

    username: str
    uid: str = ""
    groups: Sequence[str] = ()
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.username


@dataclass(frozen=True, kw_only=True)
class AdmissionRequest(Generic[T]):
    """A write that an API server is about to store. Its objects are dicts, or the handler's Resource.

    Attributes:
        object: What would be stored or, for a DELETE, what would go.
        old: What is stored now. It is None for a CREATE, and if the stored object fails the Resource.
        name: Empty while a mutation is asked about an object with `generateName`.
        dry_run: Nothing will be stored, so the handler must change nothing outside Kubernetes either.
        warnings: Those that `warn` has been given so far.
    """

    operation: Operation
    cluster: str
    namespace: str
    name: str
    object: T = field(repr=False)
    old: T | None = field(default=None, repr=False)
    user: UserInfo
    dry_run: bool = False
    subresource: str = ""
    warnings: list[str] = field(default_factory=list, repr=False)

    @property
    def key(self) -> Key:
        """To tell the object itself from others in a lookup. With no `name`, it is the key of no object."""
        return Key(self.cluster, self.namespace, self.name or "*")

    def warn(self, message: str) -> None:
        """Show a warning to whoever writes the object, whether or not it is admitted."""
        if not isinstance(message, str):
            raise UsageError(f"warn takes a string, not {type(message).__name__}")
        self.warnings.append(message)
