"""`wireloom why`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ..model.errors import WireloomError
from ..model.keys import Key
from ..settings import KeyFilter, StoreSettings, WhySettings
from . import output
from .explanations import explain
from .private_redis import open_store
from .queue import check_filter

_MOST_LINES = 25


def why(
    key: Annotated[str, typer.Argument(metavar="KEY", help="As cluster/namespace/name.")],
    *,
    where: StoreSettings,
    options: WhySettings,
) -> None:
    """Explain a key: what woke it, what it read and wrote, and what it waits for."""
    wanted, store = Key.parse(key), open_store(where)
    check_filter(store, KeyFilter(cluster=wanted.cluster, controller=options.controller))
    if not (found := explain(store, wanted, options.controller)):
        raise WireloomError(
            f"no controller has the key {wanted}: check the name with `wireloom get`, and the selectors. "
            "A cluster-scoped object's key is cluster//name"
        )
    if options.output == "json":
        output.print_json({k: v for k, v in asdict(one).items() if k != "next_run_in_words"} for one in found)
        return
    for one in found:
        output.say(f"{one.controller} {one.key}")
        for heading, texts in one.lines:
            more = [f"and {len(texts) - _MOST_LINES} more"] if len(texts) > _MOST_LINES else []
            for number, text in enumerate([*texts[:_MOST_LINES], *more]):
                output.say(f"  {'' if number else heading:<11}{text}")
