"""Names that Kubernetes accepts, made of any text."""

import hashlib
import re

_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_HASH_LENGTH = 10


def digest(text: str, length: int = _HASH_LENGTH) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def is_valid(name: str, *, longest: int = 63, dots: bool = False) -> bool:
    return len(name) <= longest and bool(re.fullmatch(rf"{_PART}(\.{_PART})*" if dots else _PART, name))


def is_label_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_WORD, text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(re.fullmatch(_WORD, name)) and (not slash or is_valid(prefix, longest=253, dots=True))


def fitted(text: str, *, longest: int = 63, dots: bool = False) -> str:
    """`text` if it is valid. Otherwise it is cleaned and ends in a hash, so that two never become one."""
    if is_valid(text, longest=longest, dots=dots):
        return text
    readable = re.sub("[^a-z0-9]+", "-", text.lower())[: longest - _HASH_LENGTH - 1].strip("-")
    return f"{readable}-{digest(text)}".lstrip("-")
