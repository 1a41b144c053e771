"""The names of a rack's objects: cni-nanny's wherever those are valid."""

from ...kit.names import fitted

JOB_PREFIX = "bgp-peer-discovery-"


def result_name(value: str) -> str:
    return fitted(value, dots=True)


def job_name(value: str) -> str:
    return fitted(JOB_PREFIX + value, dots=True)


def peer_name(value: str, address: str) -> str:
    return fitted(f"bgp-peer-{value}-{address}", longest=253, dots=True)
