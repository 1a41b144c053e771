"""Refuses a Link that is malformed, or that wants an interface which another has, in whichever cluster."""

from functools import partial

from wireloom import HOME, AdmissionRequest, App, Condition, Context

from ..apis.nephio import READY, Link, LinkEnd
from ..kit.admission import BEST_EFFORT, is_controlled, refuse_new_fault, report_conflict
from ..kit.unreadable import Unreadable, find
from .controllers import ports
from .controllers.locating import locate
from .decisions import validation
from .decisions.terms import BadAnnotation, terms_of
from .resources import Holder, Port
from .settings import Settings


def declare(app: App, settings: Settings) -> None:
    app.validate(Link, name="wiring-link", clusters=HOME, reads=[Port], **BEST_EFFORT)(
        partial(_link, settings)
    )


def _link(settings: Settings, ctx: Context, request: AdmissionRequest[Link]) -> None:
    if is_controlled(link := request.object):
        return
    refuse_new_fault(request, lambda one: validation.error_in(one.spec))
    refuse_new_fault(request, partial(_bad_annotation, settings))
    had = {end.title for end in request.old.spec.endpoints} if request.old else set()
    for end in link.spec.endpoints:
        if end.title not in had and (rival := _lasting_rival(ctx, link, end)):
            report_conflict(request, f"{end.title}: {ports.held_by(rival)}")


def _bad_annotation(settings: Settings, link: Link) -> str:
    try:
        terms_of(link, None, (), settings)
    except BadAnnotation as cause:
        return str(cause)
    return ""


def _lasting_rival(ctx: Context, link: Link, end: LinkEnd) -> Holder | None:
    """A Port outlives its Link's wish for it, until the agent has removed the devices."""
    cluster = locate(ctx, end.topology, end.node_name, cluster="", pod_uid="").cluster
    if not (cluster and ctx.cluster(cluster).has(Port)):
        return None
    port = ports.at(ctx, cluster, end)
    if not port or (holder := port.spec.holder).uid == link.metadata.uid:
        return None
    # Live, since whoever replaces a Link has deleted or edited the old one only a moment ago.
    rival = find(ctx, Link, holder.name, namespace=holder.namespace, live=True)
    if not rival or rival.metadata.uid != holder.uid or rival.metadata.deletion_timestamp:
        return None
    if isinstance(rival, Unreadable):  # It keeps all that it has.
        return holder
    wants_it = any(one.title == end.title for one in rival.spec.endpoints)
    return holder if wants_it and Condition.of(rival, READY).status is not False else None
