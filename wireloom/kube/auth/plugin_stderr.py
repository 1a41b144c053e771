"""What a failed plugin said, made fit for an error. Errors reach Redis, Events, Flower and the logs."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ...model.redaction.redactor import Redactor
from ...model.redaction.shapes import credentials_in, is_secret_name
from ...model.text import printable
from .access import ExecPlugin
from .plugin_process import Outcome

LONGEST = 700  # With the rest of the error, this fits in an Event's 1,024 characters.
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def excerpt(outcome: Outcome, plugin: ExecPlugin, secrets: Iterable[str]) -> str:
    """One line of plain text. It is shortened last, since a credential that is cut may go unrecognised."""
    text = _COLOUR.sub("", outcome.stderr.decode(errors="replace"))
    if outcome.is_stderr_cut:
        text = re.sub(r"\A\S*", "...", text)
    known = [*secrets, *_secrets_given_to(plugin), outcome.stdout.decode(errors="replace")]
    text = Redactor([*known, *credentials_in(text)]).redact(text)
    line = printable(" ".join(text.split()))
    return line if len(line) <= LONGEST else f"{line[: LONGEST // 2]} ... {line[-LONGEST // 2 :]}"


def _secrets_given_to(plugin: ExecPlugin) -> Iterator[str]:
    yield from plugin.private_args
    yield from (value for _, value in plugin.env)
    flags = [*pairwise(plugin.args), *(arg.partition("=")[::2] for arg in plugin.args)]
    yield from (value for flag, value in flags if flag.startswith("-") and is_secret_name(flag))
    # The path of a token file is no secret, and is often the cause.
    inherited = (value for name, value in os.environ.items() if is_secret_name(name))
    yield from (value for value in inherited if not os.path.exists(value))
