"""Where an APP that cannot be imported is said to be wrong."""

import pytest

from wireloom.loading.operators import find_operators
from wireloom.model.errors import UsageError


@pytest.mark.parametrize("call", ["json.loads('{')", "yaml.safe_load('{')"])
def test_the_line_is_the_operators_and_not_a_librarys(tmp_path, call):
    (app := tmp_path / "op.py").write_text(f"import json, yaml\n{call}")
    with pytest.raises(UsageError, match=r"op\.py, line 2\)$"):
        find_operators([str(app)])
