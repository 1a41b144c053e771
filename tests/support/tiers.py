"""The three tiers of tests, as a pytest plugin. WIRELOOM_TEST_TIERS lists those to run.

A test is in `system` if it has that mark. It is in `servers` if it has that mark or uses a shared server.
Any other is `quick`. A test fails if it starts more than its tier allows, so a missing mark cannot go unseen.
"""

import os

import pytest

from wireloom.local import ApiServer, Etcd, Node, RedisServer

TIERS = ("quick", "servers", "system")
_DEFAULT = "quick,servers"
_SHARED_SERVERS = {"servers", "redis_server", "_wireloom_servers"}  # fixtures
_LOWEST_TIER_TO_START = {ApiServer: "servers", Etcd: "servers", RedisServer: "servers", Node: "system"}


def chosen_tiers():
    text = os.environ.get("WIRELOOM_TEST_TIERS") or _DEFAULT
    chosen = TIERS if text == "all" else text.replace(",", " ").split()
    if not chosen or not set(chosen) <= set(TIERS):
        raise pytest.UsageError(f"WIRELOOM_TEST_TIERS is {text!r}: write all, or some of {','.join(TIERS)}")
    return chosen


def tier_of(item):
    if item.get_closest_marker("system"):
        return "system"
    if item.get_closest_marker("servers") or _SHARED_SERVERS.intersection(item.fixturenames):
        return "servers"
    return "quick"


def pytest_configure(config):
    chosen_tiers()  # refuse a bad value before xdist starts its processes
    config.addinivalue_line("markers", "servers: starts a server of its own, or runs a slow or fetched tool")
    config.addinivalue_line("markers", "system: needs root or Debian's programs, installs, or takes long")


@pytest.hookimpl(trylast=True)  # after -k and -m have made their choice
def pytest_collection_modifyitems(config, items):
    """Leave out the other tiers, but not tests that were asked for by name: those fail, and say why."""
    chosen = chosen_tiers()
    kept = {item for item in items if tier_of(item) in chosen}
    for asked_for in _by_argument(config, items):
        if kept.isdisjoint(asked_for):
            kept.update(asked_for)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def _by_argument(config, items):
    """The tests that each argument on the command line names."""
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        yield items
        return
    for argument in config.args:
        path, _, name = argument.partition("::")
        path = (config.invocation_params.dir / path).resolve()
        yield [item for item in items if item.path.is_relative_to(path) and _is_named(item, name)]


def _is_named(item, name):
    """`name` may also be that of the test's class, or leave out its parameters."""
    own = item.nodeid.partition("::")[2]
    return name in ("", own) or own.startswith((f"{name}::", f"{name}["))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """The guard surrounds the whole test, so that it also covers fixtures of a wider scope."""
    with pytest.MonkeyPatch.context() as patch:
        for server, lowest in _LOWEST_TIER_TO_START.items():
            if TIERS.index(tier_of(item)) < TIERS.index(lowest):
                patch.setattr(server, "launch", _refusal(item, lowest))
        return (yield)


def _refusal(item, lowest):
    def launch(server):
        problem = f"a test in the {tier_of(item)} tier may not start {server.program}"
        pytest.fail(f"{problem}: mark it with pytest.mark.{lowest}", pytrace=False)

    return launch


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if (tier := tier_of(item)) not in chosen_tiers():
        pytest.fail(f"the {tier} tier is off: turn it on with WIRELOOM_TEST_TIERS=all", pytrace=False)
    for mark in item.iter_markers("system"):
        if missing := mark.kwargs.get("missing"):
            pytest.skip(f"needs {', '.join(missing)}: see .ci/run")


def pytest_terminal_summary(terminalreporter):
    if left_out := [tier for tier in TIERS if tier not in chosen_tiers()]:
        terminalreporter.write_line(
            f"Tiers left out: {', '.join(left_out)}. WIRELOOM_TEST_TIERS=all runs all."
        )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    """In CI a skip means that something is missing from the machine, and would go unnoticed."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped when CI=true. {reason}"
    return report
