"""From a model's regular expression, in Rust's dialect or Python's, to Go's, which an API server reads."""

import re

_MOST_REPEATS = 1000
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
# Go's \d, \s and \w know only ASCII, and the model's know Unicode.
_UNICODE = {r"\d": r"\p{Nd}", r"\s": r"\t-\r\x1c-\x1f\x85\p{Z}", r"\w": r"\p{L}\p{M}\p{N}\p{Pc}"}
# Within [^...] it is their opposites that would refuse too much.
_OPPOSITES = {r"\D": r"\P{Nd}", r"\S": "!-~", r"\W": r"\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f"}
_ESCAPE = r"\\[pPuUx]\{[^}]*\}|\\[pP].|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\0[0-7]{0,2}|\\."
_IN_CLASS = re.compile(rf"{_ESCAPE}|\[:\^?[a-z]+:\]|&&|--|~~|.", re.DOTALL)
_TOKEN = re.compile(
    rf"""(?P<escape>{_ESCAPE})
    | (?P<set>\[\^?+\]?+(?:\\.|\[:\^?[a-z]+:\]|[^]\\])*+\])
    | (?P<group>\((?:\?P?<\w+>|\?[imsU]*(?:-[imsU]+)?:|(?!\?)))
    | (?P<flags>\(\?[imsU]*(?:-[imsU]+)?\))
    | (?P<unknown>\(\?(?:<?[=!]|P=|[a-zA-Z-]+|.) | (?:[*+?]|\{{[\d,]+\}}) \?? (?:[*+]|\{{\d[\d,]*\}}))
    | (?P<repeat>\{{(?=,?\d)(?P<least>\d*)(?:,(?P<most>\d*))?\}})
    | .""",
    re.VERBOSE | re.DOTALL,
)
# Go has Unicode's categories, such as Lu, and its scripts, such as Greek, but none of its other properties.
_OTHER_PROPERTY = re.compile(r"[=:]|alpha|case|emoji|space|digit|letter|number|punct|id_|upper|lower", re.I)


def for_go(pattern: str | re.Pattern[str], *, is_python: bool) -> str:
    """A pattern that matches all that this one does. Raises ValueError, naming what Go lacks."""
    if isinstance(pattern, re.Pattern):
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern, is_python = (f"(?{flags})" if flags else "") + pattern.pattern, True
    parts: list[str] = []
    heaviest, last = [1], 1  # the most repeats in each open group, and those of what a repeat would follow
    for token in _TOKEN.finditer(pattern):
        text, weight = token[0], 1
        if token["unknown"]:
            raise ValueError(text)
        if token["escape"]:
            text = f"[{_UNICODE[text]}]" if text in _UNICODE else _escape(text)
        elif token["set"]:
            text = _set(text, is_python)
        elif token["group"]:
            text = text.replace("(?<", "(?P<")
            heaviest.append(1)
        elif token["repeat"]:
            text = text.replace("{,", "{0,")
            if (weight := last * int(token["most"] or token["least"])) > _MOST_REPEATS:
                raise ValueError(f"more than {_MOST_REPEATS} repeats, with nested ones multiplied")
        elif text == ")" and len(heaviest) > 1:
            weight = heaviest.pop()
        elif text == "$" and is_python:
            text = r"\n?$"  # Python's also matches before a last line break.
        heaviest[-1], last = max(heaviest[-1], weight), weight
        parts.append(text)
    return "".join(parts)


def _set(text: str, is_python: bool) -> str:
    opening = "[^" if text.startswith("[^") else "["
    wider, parts = _OPPOSITES if opening == "[^" else _UNICODE, _IN_CLASS.findall(text[len(opening) : -1])
    if not is_python and {"[", "&&", "--", "~~"} & set(parts[1:] if parts[0] == "--" else parts):
        raise ValueError("operations on character classes")
    return opening + "".join(wider.get(part) or _escape(part) for part in parts) + "]"


def _escape(text: str) -> str:
    if not text.startswith("\\"):
        return text
    letter, rest = text[1], text[2:]
    if letter in "uU":
        return rf"\x{{{rest.strip('{}')}}}"
    if letter == "Z":
        return r"\z"
    if not letter.isascii():
        return letter
    if (letter.isalnum() and letter not in "0AbBdDsSwWafnrtvxzpP") or _OTHER_PROPERTY.search(rest):
        raise ValueError(text)
    return text
