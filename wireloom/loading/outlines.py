"""An App without its code, for a process that forks the ones which run keys.

Forks would share every connection and file that an operator opens as it is imported, and have none of its
threads. So their parent never imports it. It gets an outline from a process that has, and each fork imports
the operator for itself.
"""

import dataclasses
import importlib
import io
import pickle
from collections.abc import Sequence
from typing import Any

from ..api.app import App
from ..api.controllers import ControllerSpec, Watch, no_code
from ..client.indexes import Index
from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.typed.resources import Resource, as_kind
from .operators import Operator, explain, operator_in
from .options import Flags
from .programs import Program


class Outline(App):
    """An App's controllers, with their names, kinds and revisions but no code. `load` gives the real App."""

    def __init__(self, operator: Operator, flags: Flags, app: App, program: Program) -> None:
        super().__init__()
        self._program = program
        self._rules, self._cluster_scoped = app._rules, app._cluster_scoped
        self._name, self._place, self._flags = operator.name, operator.place, flags
        self._controllers = list(map(_without_code, app._controllers))
        self._handlers = [dataclasses.replace(one, function=no_code) for one in app._handlers]
        self._indexes = [Index(index._kind, no_code) for index in app._indexes]
        _copy_fingerprints(app, to=self)

    def load(self) -> App:
        """Import the operator in this process."""
        self._program.install()
        try:
            module = importlib.import_module(self._place[0])
        except (Exception, SystemExit) as error:
            raise UsageError(f"cannot import {self._name}: {explain(error)}") from None
        operator = operator_in(module, self._place[1], name=self._name, source=self._name)
        app = operator.app(self._flags, fingerprinted=False)
        if _declarations(app) != _declarations(self):
            raise UsageError(f"{self._name} must declare the same controllers and indexes at every import")
        _copy_fingerprints(self, to=app)  # They are made from files, which may have changed since the start.
        return app


def loaded(apps: Sequence[App]) -> list[App]:
    return [app.load() if isinstance(app, Outline) else app for app in apps]


def _watches(app: App) -> list[Watch]:
    return [watch for controller in app._controllers for watch in controller.watches]


def _declarations(app: App) -> object:
    return [(controller.name, len(controller.watches)) for controller in app._controllers], len(app._indexes)


def _copy_fingerprints(app: App, *, to: App) -> None:
    for index, copy in zip(app._indexes, to._indexes, strict=True):
        vars(copy)["_id"] = index._id
    for watch, other in zip(_watches(app), _watches(to), strict=True):
        vars(other)["fingerprint"] = watch.fingerprint


def _without_code(controller: ControllerSpec) -> ControllerSpec:
    watches = tuple(Watch(watch.kind, watch.kind, no_code) for watch in controller.watches)
    finalizer = controller.finalizer and dataclasses.replace(controller.finalizer, function=no_code)
    fan_out = controller.fan_out and dataclasses.replace(controller.fan_out, function=no_code)
    bare = dataclasses.replace(
        controller, function=no_code, watches=watches, finalizer=finalizer, fan_out=fan_out
    )
    vars(bare)["revision"] = controller.revision
    return bare


class _Pickler(pickle.Pickler):
    """Pickles an operator's classes as plain kinds and values, since unpickling those would import it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Resource):
            return _same, (as_kind(value),)
        if isinstance(value, Kind):
            return _kind, (vars(value),)
        for plain, convert in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
            if isinstance(value, plain):  # such as a member of an enumeration
                return _same, (convert(value),)  # type: ignore[arg-type]
        return NotImplemented


def _same(value: object) -> object:
    return value


def _kind(fields: dict[str, Any]) -> Kind:
    return Kind(**{field.name: fields[field.name] for field in dataclasses.fields(Kind)})


def pickled(value: object) -> bytes:
    """Pickle for a process that has not imported the operators whose outlines are in `value`."""
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
