"""Filling in a startup config's variables and templates, as containerlab does before it loads one."""

import json
import re
from collections.abc import Mapping

from .. import variables
from ..findings import Findings
from ..schema import NodeKind, NodeSettings
from ..sources import LARGEST, Sources

_ACTION = re.compile(r"(?:(?<!\s)\s*+\{\{-\s|\{\{)(?P<field>[^{}\n]*?)(?:\s-\}\}\s*|\}\})|\{\{")
# A Pod's address is not known until it runs, so its set-up fills these in. It takes no IPv6 address.
_MANAGEMENT = {
    **dict.fromkeys([".MgmtIPv4Address", ".MgmtIPv4Addr"], "$(MGMT_ADDRESS)"),
    **dict.fromkeys([".MgmtIPv4Gateway", ".MgmtIPv4GW"], "$(MGMT_GATEWAY)"),
    ".MgmtIPv4PrefixLength": "$(MGMT_LENGTH)",
    ".MgmtIPv4SubnetMask": "$(MGMT_MASK)",
    **{f".MgmtIPv6{part}": "" for part in ("Address", "Addr", "PrefixLength", "PrefixLen", "Gateway", "GW")},
}
_CLI_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*+"|'[^']*+'|[^\s"']+""")
_CLI_SYNTAX = {  # by the token's first character
    "#": re.compile("\n"),
    '"': re.compile(r'"|\\\Z'),
    "'": re.compile("'"),
    "": re.compile(r"""[\n"';|>{}]|(?<!\S)#"""),
}


def fields_of(
    index: int, kind: NodeKind, settings: NodeSettings, labels: Mapping[str, str]
) -> dict[str, str]:
    """The template fields of containerlab's that have a value here."""
    name = labels["clab-node-name"]
    return {
        **dict.fromkeys([".ShortName", ".Hostname"], name),
        ".LongName": labels["clab-node-longname"],
        ".Fqdn": f"{name}.{labels['containerlab']}.io",
        ".Index": str(index),
        ".Kind": kind.name,
        ".NodeType": labels["clab-node-type"],
        ".Group": labels["clab-node-group"],
        ".Image": settings.image,
        **(_MANAGEMENT if kind.startup_config_path else {}),
        **{f".{variable}": value for variable, value in kind.variables.items()},
        **{f".Env.{variable}": value for variable, value in settings.env.items()},
        **{f".Labels.{label}": value for label, value in labels.items()},
    }


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*\{(?!\{)", text))


def rendered(text: str, fields: Mapping[str, str], sources: Sources, key: str, findings: Findings) -> str:
    """The config with its variables and templates filled in. Of Go's templates, fields and `if` work."""
    text, parts, added, position = variables.expand(text, sources), [], 0, 0
    conditions: list[bool] = []  # one for each `if` that is open
    for action in _ACTION.finditer(text):
        value = ""
        parts.append(text[position : action.start()] * all(conditions))
        match (action["field"] or "").split():
            case ["if", field] if field in fields or field.startswith((".Env.", ".Labels.")):
                conditions.append(bool(fields.get(field)))
            case ["else"] if conditions:
                conditions[-1] = not conditions[-1]
            case ["end"] if conditions:
                conditions.pop()
            case [field] if field in fields or not all(conditions):
                value = variables.marker(fields.get(field, ""))
            case [field] if field.startswith((".Env.", ".Labels.")) and field.isascii():
                findings.refuse_if_new(
                    key, f"{{{{ {field} }}}} cannot be filled in: the node has no such value"
                )
                value = action[0]
            case _:
                known = ".ShortName, .LongName, .Env.NAME and the others in the manual"
                written = variables.spelled(variables.filled(action[0]), value=lambda _: "...").strip()
                findings.refuse_if_new(key, f"{written} cannot be filled in: the fields are {known}")
                value = action[0]
        if (added := added + len(value)) > LARGEST:
            findings.refuse_if_new(key, f"its templates add more than {LARGEST >> 10} KiB")
            value = action[0]
        parts.append(value * all(conditions))
        position = action.end()
    if conditions:
        findings.refuse_if_new(key, "an {{ if }} has no {{ end }}")
    return with_values("".join(parts) + text[position:], key, findings)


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
