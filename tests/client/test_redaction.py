import base64
import re

import pytest

from wireloom.model.sensitive import payload, redact

STORED = [
    base64.b64encode(text).decode()
    for text in (b'{"pin": "s3cret"}', b"user: a\nkey: 0123456789abcdefghij\n")
]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("bad number: 's3cret'", "bad number: '[redacted]'"),
        ("near ... 456789abcdefghi ...", "near ... [redacted] ..."),
        (f"sent {STORED[0]}!", "sent [redacted]!"),
        ("no pin was given", "no pin was given"),
    ],
)
def test_parts_of_a_payload_are_hidden_and_the_rest_of_a_message_stays(text, shown):
    assert redact(text, STORED) == shown


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", [b"a", b"ab", b"abc"])
def test_a_value_is_hidden_within_the_base64_of_a_longer_text(user, encode):
    shown = redact(
        f"Basic {encode(user + b':s3c???>>>').decode()}", [base64.b64encode(b"s3c???>>>").decode()]
    )
    assert re.fullmatch(r"Basic \w{3,6}\[redacted\]\w?=*", shown)


def test_naming_the_secret_fields_leaves_the_others_readable():
    obj = {"spec": {"host": "edge", "users": [{"name": "ada", "pin": "12"}]}, "status": {"password": "pass"}}
    assert payload(obj) == ["edge", "ada", "12", "pass"]
    assert payload(obj, ["status.password", "spec.users.pin", "spec.absent.too"]) == ["pass", "12"]
