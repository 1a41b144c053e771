"""The names and labels that Kubernetes accepts, and making a name of any text."""

import hashlib
import json
import re

_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_HASH_LENGTH = 10

# These also go into CRDs' rules, where a backslash would need escaping.
DOTTED_NAME = f"{_PART}([.]{_PART})*"
NAMESPACE_PATTERN = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
LABEL_KEY_PATTERN = f"^({DOTTED_NAME}/)?{_WORD}$"
LABEL_VALUE_PATTERN = f"^({_WORD})?$"


def digest(text: str, length: int = _HASH_LENGTH) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def json_digest(value: object) -> str:
    """It is stored in objects, so another result would replace every lab's nodes and every pool's spares."""
    return digest(json.dumps(value, sort_keys=True), 16)


def is_valid(name: str, *, longest: int = 63, dots: bool = False) -> bool:
    return len(name) <= longest and bool(re.fullmatch(DOTTED_NAME if dots else _PART, name))


def is_subdomain(name: str) -> bool:
    """Whether it is an RFC 1123 subdomain, as the names of most kinds must be."""
    return is_valid(name, longest=253, dots=True)


def is_label_value(text: str) -> bool:
    return bool(re.fullmatch(LABEL_VALUE_PATTERN, text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(re.fullmatch(_WORD, name)) and (not slash or is_subdomain(prefix))


def fitted(text: str, *, longest: int = 63, dots: bool = False) -> str:
    """`text` if it is valid. Otherwise it is cleaned and ends in a hash, so that two never become one."""
    if is_valid(text, longest=longest, dots=dots):
        return text
    readable = re.sub("[^a-z0-9]+", "-", text.lower())[: longest - _HASH_LENGTH - 1].strip("-")
    return f"{readable}-{digest(text)}".lstrip("-")
