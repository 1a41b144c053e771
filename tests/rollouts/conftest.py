from contextlib import ExitStack, closing

import pytest

from .releases import Releases


@pytest.fixture
def start(installation):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(Releases(installation, **options)))


@pytest.fixture
def fleet(start):
    return start()
