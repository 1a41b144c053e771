"""An AdmissionReview: what an API server asks, and the verdict that goes back to it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import orjson

from ...api.admission.handlers import HandlerSpec
from ...api.admission.request import Operation, UserInfo
from ...model import nesting, selectors
from ...model.errors import UsageError
from ...model.kinds import NAMESPACE, Kind, kind_of
from ...model.objects import Object
from ...model.patching.json_patch import json_patched
from ...model.text import printable

_API_VERSION = "admission.k8s.io/v1"


@dataclass(frozen=True, kw_only=True)
class Review:
    uid: str
    operation: Operation
    kind: Kind
    subresource: str
    namespace: str
    name: str
    obj: Object = field(repr=False)  # for a DELETE, the stored one
    old: Object | None = field(repr=False)
    user: UserInfo
    dry_run: bool

    @classmethod
    def parse(cls, body: bytes) -> Self | None:
        """None unless it is an AdmissionReview about an object."""
        try:
            request = nesting.load(body)["request"]
            obj, user = request.get("object") or request["oldObject"], request["userInfo"]
            kind = kind_of(obj)
            for one in filter(None, (obj, request.get("oldObject"))):
                one["metadata"] = _as_stored(one.get("metadata") or {})
            return cls(
                uid=request["uid"],
                operation=request["operation"],
                kind=kind,
                subresource=request.get("subResource", ""),
                namespace="" if kind == NAMESPACE else request.get("namespace", ""),
                name=obj["metadata"].get("name", ""),
                obj=obj,
                old=request.get("oldObject"),
                user=UserInfo(
                    username=user.get("username", ""),
                    uid=user.get("uid", ""),
                    groups=tuple(user.get("groups") or ()),
                    extra=user.get("extra") or {},
                ),
                dry_run=bool(request.get("dryRun")),
            )
        except (ValueError, LookupError, TypeError, AttributeError, UsageError):
            return None

    def concerns(self, handler: HandlerSpec) -> bool:
        """As an API server would judge, and by the field selector too, which it has no way to."""
        kind = handler.kind
        return (
            (kind.group, kind.kind) == (self.kind.group, self.kind.kind)
            and self.operation in handler.operations
            and self.subresource in ("", *handler.subresources)
            and (not (handler.namespaces and self.namespace) or self.namespace in handler.namespaces)
            and any(
                selectors.labels_match(handler.selector, one["metadata"].get("labels"))
                and selectors.fields_match(kind.fields, one)
                for one in filter(None, (self.obj, self.old))
            )
        )

    def after(self, steps: list[Object]) -> Self:
        return replace(self, obj=json_patched(self.obj, steps)) if steps else self


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Its texts are for whoever made the request, and have been redacted."""

    refusal: str = ""
    is_failure: bool = False  # It is the failure policy's, and not the handler's own.
    steps: list[Object] = field(default_factory=list, repr=False)
    warnings: Sequence[str] = ()

    @classmethod
    def too_late(cls, handler: HandlerSpec) -> Self:
        return cls.without_answer(handler, f"it took over {handler.timeout:g} s")

    @classmethod
    def without_answer(cls, handler: HandlerSpec, cause: str) -> Self:
        if handler.failure_policy == "Ignore":
            return cls(warnings=[f"{handler} was skipped: {cause}"], is_failure=True)
        return cls(refusal=f"{handler} gave no verdict: {cause}", is_failure=True)

    def then(self, later: "Verdict") -> "Verdict":
        return replace(later, steps=[*self.steps, *later.steps], warnings=[*self.warnings, *later.warnings])

    def as_answer_to(self, review: Review) -> bytes:
        # A warning travels in a header, and a server drops one that has a control character.
        warnings = [printable(" ".join(one.split())) for one in self.warnings]
        response: Object = {"uid": review.uid, "allowed": not self.refusal, "warnings": warnings}
        if self.refusal:
            code, reason = (500, "InternalError") if self.is_failure else (403, "Forbidden")
            message = "\n".join(map(printable, self.refusal.splitlines()))
            response["status"] = {"code": code, "reason": reason, "message": message}
        elif self.steps:
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(orjson.dumps(self.steps)).decode(),
            }
        return orjson.dumps({"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response})


def _as_stored(metadata: Object) -> Object:
    """An apply's nulls, as from an empty `labels:` in a template, reach a webhook and are not stored."""
    kept = {name: part for name, part in metadata.items() if part is not None and name != "managedFields"}
    for name in kept.keys() & {"labels", "annotations"}:
        kept[name] = {key: value or "" for key, value in kept[name].items()}
    return kept
