"""A lab's Links, which are beside it in the home cluster."""

from collections.abc import Collection, Iterator

from wireloom import ApiError, Condition, Context
from wireloom.model.objects import Object
from wireloom.model.ownership import is_owned_by

from ...apis.nephio import PREFERRED_MTU
from ...kit.objects import annotation
from ..decisions import status
from ..decisions.progress import is_wired
from ..render.renderer import Renderer, is_made_from
from ..render.startup import Plan
from ..resources import LAB_LABEL, LINK, LinkStatus

_FAULTS = ("Failure", "Unreachable", "HostNotReady")  # reasons of Wired that waiting does not mend


class LinkSet:
    """The Links that one Lab owns, as read at the start of a run and then changed by it."""

    def __init__(self, ctx: Context, namespace: str, owner: Object) -> None:
        self.failures: dict[str, ApiError] = {}
        self._ctx, self._owner = ctx, owner
        found = ctx.list(LINK, namespace=owner["metadata"]["namespace"], labels={LAB_LABEL: namespace})
        self._links = {link["metadata"]["name"]: link for link in found if is_owned_by(link, owner)}

    def prune(self, wanted: Collection[str] = ()) -> bool:
        """Deletes the Links that are not `wanted`, and returns whether any such still exists."""
        unwanted = [link for name, link in self._links.items() if name not in wanted]
        for link in unwanted:
            self._ctx.delete(link)
        return bool(unwanted)

    def converge(self, renderer: Renderer, nodes: Collection[str]) -> None:
        """Creates or updates each Link whose two ends are among `nodes`."""
        for name, link in renderer.links.items():
            if all(end.node in nodes for end in link.ends):
                try:
                    self._links[name] = self._ensure(renderer.link_manifest(name, link))
                except ApiError as refusal:
                    self.failures[name] = refusal

    def statuses(self, renderer: Renderer) -> list[LinkStatus]:
        return [
            status.of_link(name, link, self._links.get(name), str(self.failures.get(name, "")))
            for name, link in renderer.links.items()
        ]

    def of_pod(self, pod: Object | None) -> list[Object]:
        """The Links that the Pod's start-up commands wait for."""
        wanted = (name.partition("/")[2] for name in Plan.of(pod).links) if pod else ()
        return [self._links[name] for name in wanted if name in self._links]

    def warnings(self) -> Iterator[str]:
        wired = filter(is_wired, self._links.values())
        mtus = ((annotation(link, PREFERRED_MTU), link["status"].get("mtu")) for link in wired)
        if short := [mtu for wanted, mtu in mtus if wanted.isdecimal() and mtu and mtu < int(wanted)]:
            yield f"the MTU of {len(short)} of its links is as low as {min(short)}: no more is proven to pass"

    def broken(self) -> list[str]:
        refused = (
            name for name, link in self._links.items() if Condition.of(link, "Wired").reason in _FAULTS
        )
        return [*self.failures, *refused]

    def _ensure(self, manifest: Object) -> Object:
        """The upstream CRD of Links has no `mtu` and no `mac`, and a link is wired without them."""
        if not (link := self._links.get(manifest["metadata"]["name"])):
            return self._ctx.create(manifest, owner=self._owner, allow_loss=True)
        if is_made_from(link, manifest):
            return link
        metadata = {"annotations": manifest["metadata"]["annotations"]}
        spec = {"mtu": None} | manifest["spec"]
        return self._ctx.patch(link, {"metadata": metadata, "spec": spec}, allow_loss=True)
