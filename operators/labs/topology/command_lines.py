"""From a `cmd`, an `entrypoint` or an `exec` line to its words."""

import io
import re
import shlex
from collections.abc import Iterator
from typing import Any

from .variables import filled, is_one_variable, marker, spelled

_COMMENT = re.compile(r"\s*#")
_FIELD = re.compile(f"[^{shlex.shlex().whitespace}]+")


def words_of(line: Any) -> list[str]:
    """As containerlab splits it: quotes count, a word that starts with # ends it, and there is no shell.

    A variable counts as in a shell: outside quotes its spaces part words, and all else in it is text.
    A line that is one variable and no more has the whole command in it, quotes included.
    """
    if not isinstance(line, str):
        raise ValueError("give a command as one line of text, in quotes if it has ': '")
    if is_one_variable(line):
        return [filled(marker(word)) for word in _split(str(line))]
    marked = spelled(line, value=lambda value: _FIELD.sub(lambda field: marker(field[0]), value))
    return list(map(filled, _split(marked)))


def _split(line: str) -> Iterator[str]:
    stream = io.StringIO(line)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    while not _COMMENT.match(line, stream.tell()) and (word := lexer.get_token()) is not None:
        yield word
