"""Object bodies as Redis keeps them: JSON, compressed if it is large. A Pod shrinks to about a third."""

import threading

import zstandard

_WORTH_PACKING = 1024


class _Codecs(threading.local):
    """A compressor and a decompressor for each thread, since neither is thread-safe."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def pack(body: bytes) -> bytes:
    return _codecs.compress(body) if len(body) >= _WORTH_PACKING else body


def unpack(stored: bytes) -> bytes:
    return _codecs.decompress(stored) if stored.startswith(zstandard.FRAME_HEADER) else stored
