"""Finding what looks like a credential, in the output of a program whose secrets we may never have seen."""

import re

_SECRET_WORD = r"(?:secret|token|passw(?:or)?d|passphrase|credential|signature|assertion|key)s?"
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
_DIGIT = r"[\w+/~-]"  # of base64, in either alphabet, or of an Azure client secret
# A shape's group, if it has one, is the credential.
_SHAPES = [
    re.compile(shape, re.ASCII | re.MULTILINE)
    for shape in (
        r"(?s)PRIVATE KEY-----(.*?)(?:-----END[^\n]*|\Z)",
        r"\b(?:eyJ|k8s-aws-v1\.|ya29\.)[\w.=-]{8,}",  # a JWT, and the tokens of EKS and Google
        r"(?i)authorization\W{1,6}(?:bearer|basic) +([^\s\"']+)",
        r"\bBearer +([\w.+/~=-]{16,})",
        r"://[^\s/:@]*:([^\s/]+)@",
        # A named value: in quotes, after an equals sign, or alone on the rest of its line. Go's errors
        # have colons too, as in "cannot get token: no such host".
        rf"(?i){_SECRET_WORD}\\?[\"']? ?[=:] ?\\?[\"']([^\"'\n]+)",
        rf"(?i){_SECRET_WORD} ?= ?([^\s&\"'\\]+)",
        rf"(?i)^ *[\w-]*{_SECRET_WORD}: +(\S+)\s*$",
        rf"(?<!{_DIGIT})(?={_DIGIT}*\d)(?={_DIGIT}*[a-z])(?={_DIGIT}*[A-Z]){_DIGIT}{{32,}}=*",
        r"\b[0-9a-fA-F]{32,}\b",
    )
]


def is_secret_name(name: str) -> bool:
    """Whether a variable or flag of that name is likely to have a secret value."""
    return bool(_SECRET_NAME.search(name))


def credentials_in(text: str) -> list[str]:
    return [found for shape in _SHAPES for found in shape.findall(text)]
