"""The forms in which clients send a password."""

from base64 import b64encode

import pytest

from wireloom.observability.flower.login import Login


def basic(data):
    return f"Basic {b64encode(data).decode()}"


@pytest.mark.parametrize(
    "header",
    [
        basic("ada:pässword".encode()),
        basic("ada:pa\u0308ssword".encode()),
        basic("ada:pässword".encode("latin-1")),
        basic("ada:pässword".encode()).replace("Basic", "basic"),
    ],
    ids=["UTF-8", "decomposed", "Latin-1", "a scheme in lower case"],
)
def test_the_right_password_is_accepted(header):
    assert Login("ada:pässword").accepts(header)


@pytest.mark.parametrize(
    "header", ["", "Basic", "Basic ä", "Basic !!!", basic(b"ada:"), basic(b"ada:???"), basic(b"ada:\xff")]
)
def test_anything_else_is_refused(header):
    assert not Login("ada:合言葉").accepts(header)
