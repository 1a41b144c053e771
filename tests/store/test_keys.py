"""Each Redis key's name is written once, in `store/keys.py`."""

import ast
import re

import pytest
from support.api import ROOT

from wireloom.store.keys import PATTERNS, Keys
from wireloom.store.redis.scripts import expand_keys, load, without_unused

STORE = ROOT / "wireloom/store"
LUA = sorted(STORE.rglob("*.lua"))
MODULES = sorted(set(STORE.rglob("*.py")) - {STORE / "keys.py"})


def test_a_key_has_the_prefix_and_its_parts():
    keys = Keys("lab", 1)
    assert (keys.format, keys.dispatched) == ("lab:format", "lab:v1:held")
    assert keys.state("v1/Pod", "edge1") == "lab:v1:state:v1/Pod:edge1"
    with pytest.raises(TypeError):
        keys.state("v1/Pod")


def test_lua_gets_a_concatenation_and_keeps_its_comments():
    source = "call('DEL', keys.dispatched, keys.state(args.cache, cluster))  -- see keys.py"
    assert expand_keys(source) == (
        "call('DEL', (prefix .. 'held'), (prefix .. 'state:' .. (args.cache) .. ':' .. (cluster)))"
        "  -- see keys.py"
    )


@pytest.mark.parametrize(
    "key", ["keys.metta", "keys.meta(a)", "keys.state", "keys.state(a)", "keys.caches(name_of(a))"]
)
def test_a_script_with_a_wrong_key_does_not_load(key):
    with pytest.raises(LookupError, match="fits no key"):
        expand_keys(f"return call('GET', {key})")


def test_a_script_keeps_the_functions_that_it_uses_and_those_that_they_use():
    def function(name, body):
        return f"local function {name}(x)\n  if x then\n\n    {body}\n  end\nend"

    inner, outer = function("inner", "return 1"), function("outer", "return inner")
    unused = [function("helper", "helper()"), function("idle", "helper(inner)")]
    source = "\n".join([inner, *unused, "local kept = 1", outer, "return outer(kept)"])
    assert without_unused(source) == "\n".join([inner, "", "", "local kept = 1", outer, "return outer(kept)"])


def test_the_store_runs_every_script_and_each_loads():
    named = re.findall(r'"(?!application/)([a-z]+/[a-z_]+)",', "".join(file.read_text() for file in MODULES))
    assert set(named) == {
        f"{file.parent.name}/{file.stem}" for file in LUA if STORE / "lua/lib" not in file.parents
    }
    assert all("redis.call" in load(name)[0] for name in named)


def test_every_key_is_used():
    used = re.findall(r"keys\.(\w+)", "".join(file.read_text() for file in (*LUA, *MODULES)))
    assert PATTERNS.keys() - used == set()


def test_no_lua_file_spells_a_key():
    """A key needs the prefix, which only the expansion of `keys.NAME` may use."""
    code = [(file.name, line.partition("--")[0]) for file in LUA for line in file.read_text().splitlines()]
    assert [name for name, line in code if re.search(r"\bprefix\b|ARGV\[1\]", line)] == ["base.lua"]
    assert [line for _, line in code if re.search(r"call\('(?!INFO)[A-Z]+', '", line)] == []


def test_no_module_spells_a_key():
    """Only the connection has a use for the prefix, which it hands to Lua."""
    users = {
        file.name
        for file in MODULES
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in ("prefix", "installation")
    }
    assert users == {"connection.py"}
    on_a_literal = r"(?:client|batch)\.(?!config_get|execute_command)\w+\(\[?f?\""
    assert [file.name for file in MODULES if re.search(on_a_literal, file.read_text())] == []


def test_the_manual_lists_every_key():
    section = (ROOT / "docs/architecture.md").read_text().partition("## What is in Redis")[2]
    listed = re.findall(r"`([a-z-]+:?)[^`]*`", " ".join(re.findall(r"(?m)^\|([^|]+)\|", section)))
    names = {re.match("[a-z-]+:?", pattern.text)[0] for pattern in PATTERNS.values()}
    assert set(listed) == names | {"format"}
