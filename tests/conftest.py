"""Real servers, shared by the whole test run. A test that stops or breaks one starts its own."""

import os

import pytest

from wireloom.local import LocalFleet, RedisServer


@pytest.fixture(scope="session")
def servers():
    with LocalFleet(["mgmt", "edge1", "edge2"]) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    """In CI a skip means that something is missing from the machine, and would go unnoticed."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped when CI=true. {reason}"
    return report
