from contextlib import ExitStack, closing

import pytest
from support.parcels import Parcels, leaving_no_inventory


@pytest.fixture
def start(installation):
    with leaving_no_inventory(installation), ExitStack() as stack:
        yield lambda *app, **options: stack.enter_context(closing(Parcels(installation, *app, **options)))
