"""The kinds that the APPs declare, and how much one cluster's controllers depend on each."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..api.controllers import ControllerSpec
from ..client.scope import Scope
from ..model.builtin_kinds import is_built_in
from ..model.kinds import Kind
from ..model.typed.resources import Resource, as_kind
from ..store.membership.registry import Member


@dataclass
class Use:
    """What the controllers do with one kind in one cluster."""

    kind: Kind
    models: list[type[Resource]] = field(default_factory=list)
    plural: str = ""  # if a declaration states it
    reconcilers: list[str] = field(default_factory=list)  # the controllers here whose keys its objects are
    users: list[str] = field(default_factory=list)  # those here that declare it in another way
    is_reachable: bool = False  # A controller elsewhere declares it, and a run can reach any cluster.
    is_written: bool = False
    has_status_written: bool = False

    @property
    def has_own_crd(self) -> bool:
        """Whether `wireloom crds` prints it. Any other kind may be optional, behind `ctx.has`."""
        return not is_built_in(self.kind) and any(model.__wireloom_definition__.crd for model in self.models)

    @property
    def is_used_here(self) -> bool:
        return bool(self.reconcilers or self.users)


def uses_in(member: Member, controllers: Iterable[ControllerSpec], scope: Scope) -> list[Use]:
    uses: dict[Kind, Use] = {}

    def use_of(kind: Kind) -> Use:
        plain = Kind(kind.api_version, kind.kind)
        return uses.setdefault(plain, Use(plain))

    for controller in controllers:
        runs_here = controller.runs_in(member) and scope.includes(member.name)
        for place, declared in enumerate(controller.declared):
            use = use_of(kind := as_kind(declared))
            use.plural = use.plural or kind.plural
            if not isinstance(declared, Kind) and declared not in use.models:
                use.models.append(declared)
            is_own = place == 0 and controller.kind is not None
            if runs_here:
                (use.reconcilers if is_own else use.users).append(controller.name)
            elif not is_own:
                use.is_reachable = True
        for write in controller.changes if runs_here else ():
            use = use_of(write.kind)
            use.is_written |= bool({"create", "patch"} & set(write.verbs))
            use.has_status_written |= "status" in write.subresources
    return list(uses.values())
