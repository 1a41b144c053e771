"""One call of a handler: from a review, through the operator's function, to a verdict."""

import inspect
import logging
import time
import traceback
from concurrent import futures
from contextlib import suppress
from typing import Any

import structlog

from ...api.admission.handlers import HandlerSpec
from ...api.admission.request import AdmissionRequest
from ...client.asynchronous.activity import Activity
from ...client.asynchronous.bridge import Bridge
from ...client.asynchronous.context import AsyncContext
from ...client.asynchronous.event_loop import shared_loop
from ...client.asynchronous.helper_threads import HelperThreads
from ...client.context import Context
from ...fingerprints.functions import is_async, unwrapped
from ...logs import repeats
from ...model import nesting
from ...model.errors import Denied, FieldsDropped, InvalidObject, UsageError
from ...model.objects import Object
from ...model.patching.differences import steps_between
from ...model.patching.edits import is_same
from ...model.typed.resources import typed
from .backend import HandlerBackend, HandlerServices
from .lanes import Interrupted
from .mutations import Mutation
from .pruned_fields import PrunedFields
from .reads import Overdue
from .reviews import Review, Verdict

_LONGEST_MESSAGE = 4096
_LONGEST_TRACEBACK = 16_384

log = structlog.get_logger()


class HandlerCall:
    """`run` blocks, and never raises. With `shows_errors`, as in tests, a verdict has a failure's cause."""

    def __init__(
        self,
        handler: HandlerSpec,
        review: Review,
        backend: HandlerBackend,
        services: HandlerServices,
        pruned_fields: PrunedFields,
        *,
        shows_errors: bool,
    ) -> None:
        self._handler = handler
        self._review = review
        self._backend = backend
        self._services = services
        self._pruned_fields = pruned_fields
        self._shows_errors = shows_errors
        self._warnings: list[str] = []

    def run(self) -> Verdict:
        try:
            verdict = self._judge()
        except Denied as denial:
            verdict = Verdict(refusal=self._redacted(str(denial)).strip() or f"{self._handler} refuses it")
            log.info("a request was refused", **self._subject(), reason=verdict.refusal)
        except BaseException as error:
            verdict = self._failure(error)
        return Verdict(warnings=list(map(self._redacted, self._warnings))).then(verdict)

    def _judge(self) -> Verdict:
        review, old = self._review, None
        with suppress(InvalidObject):  # or nobody could put that object right
            old = review.old and self._given(review.old)
        try:
            obj = self._given(review.obj)
        except InvalidObject as error:
            if review.operation == "DELETE":
                return Verdict.without_answer(self._handler, self._redacted(str(error)))
            if review.old and old is None and is_same(_content(review.old), _content(review.obj)):
                return Verdict()  # It is stored like that already, and may still get a label or a condition.
            raise Denied(str(error)) from None
        request = AdmissionRequest(
            operation=review.operation,
            cluster=self._backend.name,
            namespace=review.namespace,
            name=review.name,
            object=obj,
            old=old,
            user=review.user,
            dry_run=review.dry_run,
            subresource=review.subresource,
            warnings=self._warnings,
        )
        if self._handler.phase == "mutate":
            return self._mutate(request)
        if (result := self._invoke(request)) is not None:
            raise UsageError(
                f"a validation returns None or raises Denied, and returned a {type(result).__name__}"
            )
        return Verdict()

    def _mutate(self, request: AdmissionRequest[Any]) -> Verdict:
        stored, backend = self._review.obj, self._backend
        mutation = Mutation(self._handler, backend, stored, request.object)
        changed = mutation.outcome(self._invoke(request))
        steps = list(steps_between(stored, changed))
        if steps and (lost := self._pruned_fields.added_by(backend.name, stored, changed, backend.deadline)):
            advice = "mend the spelling, or apply a CRD that has what is missing"
            raise FieldsDropped(
                f"a mutation sets {', '.join(lost)}, which the schema lacks: {advice}", fields=lost
            )
        return Verdict(steps=steps)

    def _given(self, obj: Object) -> Any:
        """A copy, since the handler may change it."""
        return typed(self._handler.declared[0], nesting.load(nesting.dump(obj)))

    def _invoke(self, request: AdmissionRequest[Any]) -> Any:
        function, ctx = self._handler.function, Context(self._backend, self._services)
        if is_async(function):
            return self._invoke_on_loop(ctx, request)
        if inspect.iscoroutine(result := function(ctx, request)):
            result.close()
            raise UsageError("a handler has returned a coroutine: await it, in an `async def`")
        return result

    def _invoke_on_loop(self, ctx: Context, request: AdmissionRequest[Any]) -> Any:
        function, loop = self._handler.function, shared_loop()
        activity = Activity(loop, str(unwrapped(function).__module__).partition(".")[0])
        bridge = Bridge(activity, HelperThreads())
        ended = loop.submit(activity.run(function(AsyncContext(ctx, bridge), request)))
        if not futures.wait([ended], self._backend.deadline - time.monotonic()).done:
            activity.cancel(Overdue("the handler's time has run out"))
        # A refusal that follows a forgotten await has taken a coroutine for the answer.
        bridge.close(cause=None if isinstance(error := ended.exception(), Denied) else error)
        return ended.result()

    def _failure(self, error: BaseException) -> Verdict:
        """An error's text may tell of other clusters, so only the log has it."""
        cause = self._redacted(f"{type(error).__name__}: {error}")
        event, subject = "a handler failed, and its failure policy applies", self._subject()
        if is_late := isinstance(error, Interrupted | Overdue):
            event = "a handler whose time had run out was stopped here"
        bug = self._handler, type(error), [line for _, line in traceback.walk_tb(error.__traceback__)][-1]
        if repeats.admit(bug, logging.ERROR, event, **subject, error=cause):
            trace = "".join(traceback.format_exception(error)).rstrip()
            log.error(
                event,
                **subject,
                error=cause,
                exception=self._backend.redact(trace, longest=_LONGEST_TRACEBACK),
            )
        if is_late:  # This verdict may come a moment before the one for the request's own timeout.
            return Verdict.too_late(self._handler)
        public = f"it failed with {type(error).__name__}, of which the webhook's log says more"
        return Verdict.without_answer(self._handler, cause if self._shows_errors else public)

    def _redacted(self, text: str) -> str:
        return self._backend.redact(text, longest=_LONGEST_MESSAGE)

    def _subject(self) -> dict[str, str]:
        return subject_of(self._handler, self._backend.name, self._review)


def subject_of(handler: HandlerSpec, cluster: str, review: Review) -> dict[str, str]:
    """The fields of a log record."""
    return {
        "handler": handler.name,
        "operation": review.operation,
        "kind": review.kind.kind,
        "object": f"{cluster}/{review.namespace}/{review.name}",
        "user": review.user.username,
    }


def _content(obj: Object) -> Object:
    return {name: part for name, part in obj.items() if name not in ("metadata", "status")}
