"""Something that a process's runs share, such as the client of an outside service."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

from ..model.errors import UsageError

T_co = TypeVar("T_co", covariant=True)


class Dependency(Generic[T_co]):
    """What `@app.dependency` makes of a function. `ctx.use` takes it, and gives what the function yields."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self.name: str = getattr(function, "__name__", repr(function))
        self.__doc__ = function.__doc__
        try:
            inspect.signature(function).bind()
        except TypeError:
            raise UsageError(f"the dependency {self.name} must be a function with no arguments") from None

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise UsageError(f"{self.name} is a dependency: do not call it, but write ctx.use({self.name})")

    def __repr__(self) -> str:
        return f"<dependency {self.name}>"
