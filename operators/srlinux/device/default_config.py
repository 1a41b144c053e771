"""Loading the parts of a default config, so that a part which the node rejects costs no other."""

import re
from collections.abc import Mapping

from ...apis.srlinux.defaults import TLS_CERTIFICATE, TLS_KEY
from .exec_session import ExecSession
from .session import Rejected

_GENERATE = "tools system tls generate-self-signed"
_PEM_LABELS = {TLS_KEY: "PRIVATE KEY", TLS_CERTIFICATE: "CERTIFICATE"}


def load(session: ExecSession, parts: Mapping[str, str]) -> dict[str, str]:
    """Loads them in the order of their names, and returns why each rejected one was.

    Each sr_cli is slow to start, so all parts go in one commit, and only a rejected batch is halved.
    """
    names = sorted(parts)
    try:
        if names:
            _load_text(session, "".join(f"{parts[name].rstrip()}\n" for name in names))
    except Rejected as cause:
        if len(names) == 1:
            return {names[0]: str(cause)}
        halves = names[: len(names) // 2], names[len(names) // 2 :]
        first, second = (load(session, {name: parts[name] for name in half}) for half in halves)
        return first | second
    return {}


def _load_text(session: ExecSession, text: str) -> None:
    if TLS_KEY not in text:
        session.load_text(text)
        return
    session.check_booted()
    answer = session.run(_GENERATE)
    for placeholder, label in _PEM_LABELS.items():
        if not (pem := re.search(f"-----BEGIN [A-Z ]*{label}-----[^-]+-----END [A-Z ]+-----", answer)):
            raise Rejected(f"`{_GENERATE}` printed no {label.lower()}")
        text = text.replace(placeholder, "\n".join(map(str.strip, pem[0].splitlines())))
    try:
        session.load_text(text)
    except Rejected:
        raise Rejected("the node's answer is not shown, since it may quote the private key") from None
