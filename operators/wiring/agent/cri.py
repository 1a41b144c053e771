"""Finding Pods' network namespaces, with two calls of the container runtime's CRI."""

import json
import os
from collections.abc import Iterator

import grpc

_SERVICE = "/runtime.v1.RuntimeService/"
_TIMEOUT = 10
_READY_ONLY = b"\x0a\x02\x12\x00"  # filter { state {} }, since the first state is SANDBOX_READY
_VERBOSE = b"\x10\x01"
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class RuntimeUnavailable(Exception):
    """Nothing is known of the sandboxes, which is not to say that there are none."""


class ContainerRuntime:
    """A gRPC client for the CRI socket of containerd or CRI-O, which knows each Pod's sandbox."""

    def __init__(self, socket: str) -> None:
        self._socket = socket.removeprefix("unix://")
        options = [("grpc.max_reconnect_backoff_ms", 1000), ("grpc.max_receive_message_length", 64 << 20)]
        self._channel = grpc.insecure_channel(f"unix:{self._socket}", options)

    def sandboxes(self) -> dict[str, str]:
        """The id of each running Pod's sandbox, by the Pod's UID."""
        items = [dict(_fields(item)) for _, item in _fields(self._call("ListPodSandbox", _READY_ONLY))]
        return {dict(_fields(item[2]))[2].decode(): item[1].decode() for item in items}

    def network_namespace(self, sandbox: str) -> str | None:
        """A path to the sandbox's network namespace, or None for a Pod on the host's network."""
        reply = self._call("PodSandboxStatus", b"\x0a" + bytes([len(sandbox)]) + sandbox.encode() + _VERBOSE)
        entries = [dict(_fields(value)) for number, value in _fields(reply) if number == 2]
        info = json.loads(next((entry[2] for entry in entries if entry[1] == b"info"), b"{}"))
        namespaces = ((info.get("runtimeSpec") or {}).get("linux") or {}).get("namespaces") or ()
        named = [one.get("path") for one in namespaces if one.get("type") == "network"]
        if namespaces and not named:
            return None
        # The named path needs the host's /run/netns. /proc needs hostPID, and a sandbox with a process.
        for path in (*named, f"/proc/{info.get('pid')}/ns/net"):
            if path and os.path.exists(path):
                return None if os.path.samefile(path, "/proc/self/ns/net") else str(path)
        raise RuntimeUnavailable(
            f"the network namespace of sandbox {sandbox[:12]}, which the agent cannot see"
        )

    def _call(self, method: str, request: bytes) -> bytes:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(_SERVICE + method)
        try:
            return call(request, timeout=_TIMEOUT)
        except grpc.RpcError as error:
            raise RuntimeUnavailable(
                f"the container runtime at {self._socket} ({error.code().name})"
            ) from None


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """A protobuf message's strings and submessages, by field number. Two calls do not merit stubs."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            byte, at = message[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(message):
        number, encoding = divmod(varint(), 8)
        if encoding == _DELIMITED:
            size = varint()
            yield number, message[at : at + size]
            at += size
        elif encoding == _VARINT:
            varint()
        else:
            at += _FIXED_SIZES[encoding]
