"""Parsing a command line without importing its APPs in this process, which gets only their outlines."""

import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

from ..loading.operators import find_operators
from ..loading.options import Flags
from ..loading.outlines import Outline, pickled
from ..loading.programs import Program
from ..model.errors import UsageError, WireloomError

Parse = Callable[[], tuple[list[str], Flags]]
GIVE_UP = "wireloom.give_up"  # in the context's `meta`: a function that says when to abandon the import


def parse_in_fork(ctx: Any, parse: Parse) -> list[str]:
    """Fill in the parameters of Click's context, and return the arguments that are left over."""
    from ..local.process.forks import result_of  # Other commands need none of its imports.

    if not (result := result_of(lambda: pickled(_attempt(ctx, parse)), give_up=ctx.meta.get(GIVE_UP))):
        raise WireloomError("the process that imports the APPs has ended: see any output above")
    match pickle.loads(result):
        case WireloomError() as error:
            raise error
        case str(complaint):
            ctx.fail(complaint)
        case (params, rest, environment):
            ctx.params.update(params)
            os.environ.update(environment)  # An APP may have set our variables, as from a .env file.
    return list(rest)


def _attempt(ctx: Any, parse: Parse) -> object:
    before, inherited = set(sys.modules), dict(os.environ)
    try:
        rest, flags = parse()
        apps = {operator: operator.app(flags) for operator in find_operators(ctx.params["apps"] or ())}
    except WireloomError as error:
        return (UsageError if isinstance(error, UsageError) else WireloomError)(str(error))
    except Exception as error:
        if hasattr(error, "format_message"):  # Typer does not export the class of Click's usage errors.
            return error.format_message()
        raise
    program = Program.of(sys.modules.keys() - before)
    outlines = [Outline(operator, flags, app, program) for operator, app in apps.items()]
    exported = {name: value for name, value in os.environ.items() if inherited.get(name) != value}
    return ctx.params | {"apps": outlines}, rest, exported
