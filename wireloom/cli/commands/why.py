"""`wireloom why`."""

from contextlib import suppress
from itertools import islice
from typing import Annotated

import typer

from ... import output
from ...installation.private_redis import open_store
from ...loading.options import read_group
from ...model.errors import WireloomError
from ...model.keys import Key
from ...observability.explanations import explain, why_unknown
from ...observability.queue_rows import check_filter
from ...observability.situation import Situation
from ...settings import KeyFilter, StoreSettings, WhySettings
from ...store.inspect.run_history import RunHistory

_MOST_COMPLETIONS = 1000


def _keys(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(WireloomError):  # An error would be printed into the user's command line.
        history = RunHistory(open_store(read_group(StoreSettings, context.params)).connection)
        return sorted(
            filter(str.isprintable, set(islice(history.keys_beginning(incomplete), _MOST_COMPLETIONS)))
        )
    return []


def why(
    key: Annotated[
        str, typer.Argument(metavar="KEY", help="As cluster/namespace/name.", autocompletion=_keys)
    ],
    *,
    where: StoreSettings,
    options: WhySettings,
) -> None:
    """Explain a key: what woke it, what it read and wrote, and what it waits for."""
    wanted, situation = Key.parse(key), Situation(open_store(where))
    check_filter(situation, KeyFilter(cluster=wanted.cluster, controller=options.controller))
    if not (found := explain(situation, wanted, options.controller)):
        raise WireloomError(why_unknown(situation, wanted))
    if options.output == "json":
        output.print_json(found)
        return
    for one in found:
        if one is not found[0]:
            print()
        output.say(f"{one.controller} {one.key}")
        for heading, texts in one.lines:
            for number, text in enumerate(texts):
                output.say(f"  {'' if number else heading:<11}{text}")
