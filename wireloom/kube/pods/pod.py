"""One Pod, as the target of a stream."""

from dataclasses import dataclass
from urllib.parse import urlencode

from ..client import POD, KubeClient
from ..failures import replaced
from ..resources import ApiResource

_PODS = ApiResource("v1", "Pod", "pods", namespaced=True, has_status=True)


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    uid: str  # empty for whichever has the name

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"

    def path(self, subresource: str, query: dict[str, str | list[str]]) -> str:
        given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
        return f"{_PODS.object_path(self.namespace, self.name, subresource)}?{given}"

    def check_uid(self, api: KubeClient, timeout: float) -> None:
        """Raise Conflict if another Pod has taken the name. A stream's request takes no precondition."""
        if self.uid:
            found = api.get(POD, self.namespace, self.name, timeout=timeout)
            if found["metadata"]["uid"] != self.uid:
                raise replaced(self)
