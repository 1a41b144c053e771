import base64
import html
import json
import random
import re
import tracemalloc
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.properties import seeded

from wireloom.model.redaction import spellings
from wireloom.model.redaction.redactor import Redactor
from wireloom.model.sensitive import payload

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
    assert Redactor(STORED).redact(text) == shown


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", [b"a", b"ab", b"abc"])
def test_a_value_is_hidden_within_the_base64_of_a_longer_text(user, encode):
    shown = Redactor([base64.b64encode(b"s3c???>>>").decode()]).redact(
        f"Basic {encode(user + b':s3c???>>>').decode()}"
    )
    assert re.fullmatch(r"Basic \w{3,6}\[redacted\]\w?=*", shown)


def test_naming_the_secret_fields_leaves_the_others_readable():
    obj = {"spec": {"host": "edge", "users": [{"name": "ada", "pin": "12"}]}, "status": {"password": "pass"}}
    assert payload(obj) == ["edge", "ada", "12", "pass"]
    assert payload(obj, ["status.password", "spec.users.pin", "spec.absent.too"]) == ["pass", "12"]


def stored(raw):
    return base64.b64encode(raw).decode()


def hides(redactor, quoted):
    return redactor.redact(f"<{quoted}>") == "<[redacted]>"


@seeded(60)
@given(st.lists(st.text("abcXYZ019 '\"\\\té漢?>", min_size=4).map(str.strip), min_size=1, max_size=4))
def test_each_line_and_json_string_is_hidden_in_every_spelling(lines):
    for raw in "\n".join(lines).encode(), json.dumps({"list": lines}).encode():
        redactor = Redactor([stored(raw)])
        for line in (one for one in lines if len(one) >= 4):
            for quoted in line, repr(line)[1:-1], repr(line.encode())[2:-1], stored(line.encode()):
                assert hides(redactor, quoted), quoted


ESCAPES = [
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    lambda text: ascii(text)[1:-1],
    quote,
    quote_plus,
    html.escape,
]


@seeded(200)
@given(
    st.lists(st.sampled_from([*"ab01 '\"\\/+&<\bä漢🔑", "%41", "&lt;", "\\n"]), min_size=4).map("".join),
    st.lists(st.sampled_from(ESCAPES), min_size=1, max_size=3),
)
def test_a_value_is_hidden_under_layers_of_escapes(middle, escapes):
    quoted = value = f"x{middle}z"
    for escape in escapes:
        quoted = escape(quoted)
    shown = Redactor([stored(value.encode())]).redact(f"caf\\u00e9 %20 ?pin={quoted} &amp; \\ud800")
    assert shown == "caf\\u00e9 %20 ?pin=[redacted] &amp; \\ud800"


@seeded(60)
@given(st.binary(min_size=12, max_size=60), st.data())
def test_any_piece_of_twelve_characters_is_hidden(raw, data):
    for value, spelling in (
        (stored(raw), stored(raw)),
        (stored(raw.hex().encode()), raw.hex()),
        (f"{raw.hex()}!", stored(f"{raw.hex()}!".encode())),
    ):
        start = data.draw(st.integers(0, len(spelling) - 12))
        assert hides(Redactor([value]), spelling[start : start + 12])


def test_a_value_is_hidden_though_it_came_after_earlier_texts():
    redactor = Redactor(["an early secret"])
    for _ in range(3):
        assert not hides(redactor, "a later password!")
    redactor.add(["a later password!"])
    assert hides(redactor, "a later password!")
    assert hides(redactor, "an early secret")


def test_a_piece_is_found_at_any_place_in_a_large_value():
    value = random.Random(0).randbytes(40_000).hex()
    redactor = Redactor([stored(value.encode())])
    assert all(hides(redactor, value[start : start + 12]) for start in range(32_740, 32_790))
    assert hides(redactor, value)


def test_a_long_text_loses_its_middle_and_shows_no_secret_that_was_cut():
    text = "." * 95 + "0123456789abcdefghij" + "." * 1_000_000 + "s3cret" + "." * 97
    assert Redactor(STORED).redact(text, longest=200) == (
        f"{'.' * 95}[redacted][1,000,018 characters left out][redacted]{'.' * 97}"
    )


def test_memory_does_not_grow_with_the_secrets():
    values = [stored(random.Random(number).randbytes(75_000)) for number in range(150)]
    tracemalloc.start()
    try:
        shown = Redactor(values).redact(f"the server refused {values[-1][500:540]} again")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert shown == "the server refused [redacted] again"
    assert peak < 3_000_000


def test_many_texts_decode_each_value_at_most_twice(monkeypatch):
    decoded = []
    monkeypatch.setattr(spellings, "_from_base64", decoded.append)
    redactor = Redactor()
    for _ in range(3):
        redactor.add(STORED, "one Secret")
    assert not decoded
    for number in range(50):
        redactor.redact(f"step {number} is done")
    assert len(decoded) == 2 * len(STORED)


def test_the_short_end_of_a_quoted_value_is_hidden_though_an_escape_sets_it_apart():
    raw = ("a long beginning " * 3 + "é and so on").encode()
    assert hides(Redactor([stored(raw)]), repr(raw)[2:-1])
