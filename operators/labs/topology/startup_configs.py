"""Filling in a startup config's variables and templates, as containerlab does before it loads one."""

import json
import re
from collections.abc import Mapping

from . import variables
from .findings import Findings
from .schema import NodeSettings
from .sources import LARGEST, Sources

_ACTION = re.compile(r"(?:(?<!\s)\s*+\{\{-\s|\{\{)(?P<field>[^{}\n]*?)(?:\s-\}\}\s*|\}\})|\{\{")


def fields_of(lab: str, name: str, settings: NodeSettings) -> dict[str, str]:
    """Those of containerlab's that mean the same here. The management addresses, for one, do not."""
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
    """Of Go's templates, only a plain field is filled in. In JSON, a value cannot end its string."""
    added = 0

    def insert(value: str) -> str:
        return variables.marker(json.dumps(value, ensure_ascii=False)[1:-1] if is_json(text) else value)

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
        return insert(value)

    return str(variables.filled(_ACTION.sub(field, variables.expand(text, sources, insert=insert))))
