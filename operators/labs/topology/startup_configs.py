"""Filling in a startup config's variables and templates, as containerlab does before it loads one."""

import json
import re
from collections.abc import Mapping

from . import variables
from .findings import Findings
from .schema import NodeSettings
from .sources import LARGEST, Sources

_ACTION = re.compile(r"(?:(?<!\s)\s*+\{\{-\s|\{\{)(?P<field>[^{}\n]*?)(?:\s-\}\}\s*|\}\})|\{\{")
_CLI_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*+"|'[^']*+'|[^\s"']+""")
_CLI_SYNTAX = {  # by the token's first character
    "#": re.compile("\n"),
    '"': re.compile(r'"|\\\Z'),
    "'": re.compile("'"),
    "": re.compile(r"""[\n"';|>{}]|(?<!\S)#"""),
}


def fields_of(lab: str, name: str, settings: NodeSettings) -> dict[str, str]:
    """The template fields of containerlab's that mean the same here. Management addresses do not."""
    return {
        ".ShortName": name,
        ".LongName": f"clab-{lab}-{name}",
        ".Fqdn": f"{name}.{lab}.io",
        ".Image": settings.image,
        **{f".Env.{variable}": value for variable, value in settings.env.items()},
        **{f".Labels.{label}": value for label, value in settings.labels.items()},
    }


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*\{(?!\{)", text))


def rendered(text: str, fields: Mapping[str, str], sources: Sources, key: str, findings: Findings) -> str:
    """The config with its variables and templates filled in. Of Go's templates, only plain fields work."""
    added = 0

    def field(action: re.Match[str]) -> str:
        nonlocal added
        if (value := fields.get((action["field"] or "").strip())) is None:
            known = ".ShortName, .LongName, .Fqdn, .Image, .Env.NAME and .Labels.NAME"
            written = variables.spelled(variables.filled(action[0]), value=lambda _: "...").strip()
            findings.refuse_if_new(key, f"{written} cannot be filled in: the fields are {known}")
            return action[0]
        if (added := added + len(value)) > LARGEST:
            findings.refuse_if_new(key, f"its templates add more than {LARGEST >> 10} KiB")
            return action[0]
        return variables.marker(value)

    return with_values(_ACTION.sub(field, variables.expand(text, sources)), key, findings)


def with_values(marked: str, key: str, findings: Findings) -> str:
    """A value stays text: JSON escapes it, and one that the command line would act on is refused."""
    if is_json(marked):
        return variables.spelled(variables.filled(marked), value=_json_escaped)
    for token in _CLI_TOKEN.finditer(marked):
        syntax = _CLI_SYNTAX.get(token[0][0], _CLI_SYNTAX[""])
        text = variables.filled(token[0])
        if isinstance(text, variables.Private) and any(map(syntax.search, text.pieces[1::2])):
            line = marked.count("\n", 0, token.start()) + 1
            cause = "has a value that would end its word or command: put it in quotes that it lacks"
            findings.refuse_if_new(key, f"line {line} {cause}")
    return str(variables.filled(marked))


def _json_escaped(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]
