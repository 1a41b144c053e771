"""Replies for a `MockServer` or `FaultProxy` that are very long, or never end."""

import itertools
import json
import zlib
from functools import cache
from urllib.parse import parse_qsl, urlsplit

from support.kube.mock import chunks

MIB = 1 << 20
LIST_HEAD = b'{"metadata":{"resourceVersion":"7"},"items":['
FRAMINGS = {
    "chunked": {"Transfer-Encoding": "chunked"},
    "length": {"Content-Length": 1 << 40},
    "until-close": {"Connection": "close"},
}


def endless(head=b"", filler=b"x" * 65536, *, code=200, framing="chunked", headers=None):
    def play(handler):
        handler.begin(code, FRAMINGS[framing] | (headers or {}))
        for part in filter(None, itertools.chain([head], itertools.repeat(filler))):
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(part), part) if framing == "chunked" else part)

    return play


def endless_raw(head, filler):
    """With no framing of ours, for what is wrong outside the body."""

    def play(handler):
        handler.wfile.write(head)
        while True:
            handler.wfile.write(filler * 100)

    return play


@cache
def gzip_bomb():
    """About 1 MB that inflates to 1.2 GB of spaces. A full flush lets one block stand for them all."""
    packer = zlib.compressobj(9, wbits=31)
    first, block = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 1150


def config_map(number, size=0, namespace="ns"):
    metadata = {"name": f"c{number}", "namespace": namespace, "uid": f"u{number}"}
    head = json.dumps({"metadata": metadata | {"resourceVersion": str(number + 1)}}).encode()
    return b'%s,"data":{"a":"%s"}}' % (head[:-1], b"x" * size)


def listing(sizes, *, heeds_limit=False, namespace="ns"):
    """A list of ConfigMaps of those sizes. Its metadata comes last, as that of a custom kind does."""

    def play(handler):
        asked = dict(parse_qsl(urlsplit(handler.path).query))
        start = int(asked.get("continue", 0))
        end = min(len(sizes), start + int(asked["limit"])) if heeds_limit else len(sizes)
        metadata = {"resourceVersion": str(len(sizes)), "continue": str(end) if end < len(sizes) else ""}
        items = (b"," * (at > start) + config_map(at, sizes[at], namespace) for at in range(start, end))
        tail = b'],"metadata":%s}' % json.dumps(metadata).encode()
        chunks(itertools.chain([b'{"items":['], items, [tail]))(handler)

    return play


def burst(sizes, *, then=None, namespace="ns"):
    """A watch that adds ConfigMaps of those sizes. A second watch resumes where it is asked to."""

    def play(handler):
        start = int(dict(parse_qsl(urlsplit(handler.path).query))["resourceVersion"])
        added = (config_map(at, sizes[at], namespace) for at in range(start, len(sizes)))
        chunks((b'{"type":"ADDED","object":%s}\n' % obj for obj in added), then=then)(handler)

    return play
