"""What whoever writes an object is told by the operators' admission handlers."""

from contextlib import contextmanager
from unittest import mock

import pytest

from wireloom import ApiError
from wireloom.kube import causes, failures


@pytest.fixture
def refused():
    return lambda message: pytest.raises(ApiError, match=f"denied the request: .*{message}")


@pytest.fixture
def admitted():
    """The block's writes pass, and get just the given warnings."""

    @contextmanager
    def admitted(*warnings):
        with mock.patch.object(failures, "report_warning") as report:
            yield
        assert [causes.warning_text(call.args[1]) for call in report.call_args_list] == list(warnings)

    return admitted
