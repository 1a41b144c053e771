"""What holds for the handlers of all our operators."""

from importlib import import_module

import pytest
from wireloom.operators.kit.admission import refuse_new_fault

from wireloom import AdmissionRequest, Denied, UserInfo
from wireloom.api.cache_specs import cache_ids


@pytest.mark.parametrize("operator", ["labs", "problems", "pxe", "srlinux", "wiring"])
def test_handlers_are_optional_stop_no_write_when_dead_and_add_no_cache(operator):
    module = import_module(f"wireloom.operators.{operator}.app")
    app = module.app(module.Settings())
    assert {(one.optional, one.failure_policy, one.subresources) for one in app._handlers} == {
        (True, "Ignore", ())
    }

    def caches(kinds):
        return {cache for kind in kinds for cache in cache_ids(kind).values()}

    of_handlers = caches(kind for one in app._handlers for kind in one.cached(app._indexes))
    assert of_handlers <= caches(kind for one in app._controllers for kind in one.related)


def test_only_a_fault_that_the_write_brings_is_refused():
    def write(old, new):
        where = {"cluster": "mgmt", "namespace": "", "name": "a", "user": UserInfo(username="ann")}
        refuse_new_fault(AdmissionRequest(operation="UPDATE", object=new, old=old, **where), str)

    for old, new in (None, ""), ("", ""), ("typo", "typo"), ("typo", ""):
        write(old, new)
    for old in None, "", "another typo":
        with pytest.raises(Denied, match=r"^typo$"):
            write(old, "typo")
