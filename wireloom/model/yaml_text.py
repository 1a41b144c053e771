"""The one writer of YAML. What it writes means the same to kubectl, Helm, the API server and PyYAML."""

import re

import orjson
import yaml

from .errors import UsageError

_STRING = "tag:yaml.org,2002:str"
_NEVER_FOLD = 2**31 - 1
# Go's parser takes these for booleans, numbers or times once it has dropped their underscores. PyYAML takes
# some of them for strings, and so would leave them unquoted.
_TYPED_IN_GO = re.compile(
    r"""[yn]
    | [-+]? ( 0[box][-+]?[0-9a-f]+ | (\.\d+ | \d+\.?\d*) (e[-+]?\d+)? | \.inf )
    | \d{4}-\d\d?-\d\d? ([t\ ].*)?""",
    re.IGNORECASE | re.VERBOSE,
)


class _Dumper(yaml.CSafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if not data.replace("\n", "").isprintable():
            style = '"'  # The only style with escapes. In the others, some characters count as line breaks.
        elif "\n" in data:
            style = "|"  # A file is shown line by line, for people and for diffs.
        elif _TYPED_IN_GO.fullmatch(data.replace("_", "")):
            style = "'"
        return self.represent_scalar(_STRING, data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(document: object, *, sort_keys: bool = False, allow_unicode: bool = False) -> str:
    """One YAML document of JSON data, whose strings stay strings for kubectl, such as `y` and `1234e5`.

    The text is ASCII unless `allow_unicode` is set. To print several documents, put `---` before each.
    """
    try:
        text = orjson.dumps(document, option=orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError as error:
        raise UsageError(f"this cannot be written as YAML for Kubernetes: {error}") from None
    plain = orjson.loads(text)  # It shares no parts, of which YAML would make anchors.
    return yaml.dump(
        plain, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=allow_unicode, width=_NEVER_FOLD
    )
