"""The limits on kubeconfigs in docs/limits.md, each just under and just over."""

import json

import pytest
import yaml
from support.kube.configs import SERVER, Authority, b64, document, kubeconfig

from wireloom.kube.config.kubeconfig import KubeconfigError, Trust, load_home, parse_untrusted

MIB = 1 << 20
PLAIN_ENTRIES = 32  # in `document()` with one more key
as_yaml_or_json = pytest.mark.parametrize("start", ["---\n", ""], ids=["YAML", "JSON"])


@pytest.fixture
def read(request, tmp_path):
    def read(text):
        if getattr(request, "param", "Secret") == "Secret":
            return parse_untrusted(text.encode(), Trust())
        (tmp_path / "config").write_text(text)
        return load_home(str(tmp_path / "config"), None)

    return read


def check_limit(read, make, limit, message):
    assert read(make(limit)).server == SERVER
    with pytest.raises(KubeconfigError, match=message):
        read(make(limit + 1))


@pytest.mark.parametrize(("read", "limit"), [("Secret", 1), ("file", 32)], indirect=["read"])
def test_size(read, limit):
    check_limit(read, json.dumps(document()).ljust, limit * MIB, f"larger than {limit} MiB")


@pytest.mark.parametrize(
    ("read", "limit", "start"),
    [("Secret", 20_000, "---\n"), ("Secret", 20_000, ""), ("file", 500_000, "")],
    indirect=["read"],
)
def test_entries(read, limit, start):
    def make(entries):
        return start + json.dumps(document() | {"more": [0] * (entries - PLAIN_ENTRIES)})

    check_limit(read, make, limit, f"more than {limit:,} entries")


@pytest.mark.parametrize("read", ["Secret", "file"], indirect=True)
@as_yaml_or_json
def test_nesting(read, start):
    def make(depth):
        return start + json.dumps(
            document() | {"more": json.loads("[" * (depth - 1) + "1" + "]" * (depth - 1))}
        )

    check_limit(read, make, 20, "nested more than 20 deep")


def test_aliases_count_as_the_entries_that_they_stand_for(read):
    def make(entries):
        copies, rest = divmod(entries - PLAIN_ENTRIES, 100)
        return yaml.safe_dump(document() | {"more": [0] * rest + [[0] * 99] * copies})

    check_limit(read, make, 20_000, "has more than 20,000 entries")


def test_aliases_count_as_the_text_that_they_stand_for(read):
    def make(copies):
        return f"{kubeconfig().decode()}more: [&a {'x' * 100_000}{', *a' * (copies - 1)}]"

    check_limit(read, make, 10, "aliases written out, is larger than 1 MiB")


def test_text_after_the_last_alias_counts_too(read):
    def make(copies):
        return f"{kubeconfig().decode()}more: [&a {'x' * 100_000}{', *a' * (copies - 2)}, {'y' * 100_000}]"

    check_limit(read, make, 10, "aliases written out, is larger than 1 MiB")


@pytest.mark.parametrize("read", ["Secret", "file"], indirect=True)
def test_aliases_of_aliases_and_of_themselves_are_refused(read):
    levels = [f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(60)]
    with pytest.raises(KubeconfigError, match="aliases written out"):
        read("\n".join(["a0: &a0 {x: y}", *levels]))
    with pytest.raises(KubeconfigError, match="of itself"):
        read("a: &a [*a]")


@pytest.mark.parametrize("read", ["file"], indirect=True)
def test_size_of_a_file_that_is_named(read, tmp_path):
    def make(size):
        (tmp_path / "ca").write_bytes(Authority().pem.ljust(size))
        return kubeconfig({"certificate-authority": "ca"}).decode()

    check_limit(read, make, 4 * MIB, "certificate-authority names a file larger than 4 MiB")


def test_a_secret_may_hold_300_contexts_with_certificates(read):
    authority = Authority()
    cluster, user = {"certificate-authority-data": b64(authority.pem)}, authority.issue("alice").user
    parts = [document(cluster, dict(user), f"edge-{number}") for number in range(300)]
    lists = {name: [part[name][0] for part in parts] for name in ("clusters", "contexts", "users")}
    assert read(yaml.safe_dump(parts[-1] | lists)).authority == authority.pem
