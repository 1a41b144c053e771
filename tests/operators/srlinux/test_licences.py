"""Whose a namespace's licence Secret is, and what may be done to it."""

import base64

import pytest
from support.api import NAMESPACE, SECRET
from support.deployed import events, manifest

from .nodes import create_node

NAME, CENTRAL = "srlinux-licenses", "srlinux-controller"


def encoded(**texts):
    return {f"{key}.key": base64.b64encode(text.encode()).decode() for key, text in texts.items()}


def secret(bench, namespace="default"):
    return bench.home.get(SECRET, NAME, namespace=namespace)


def mounted(bench, name):
    [volume] = (one for one in bench.pod(name)["spec"]["volumes"] if one["name"] == "license")
    return volume["secret"]["items"][0]["key"]


def test_a_users_secret_stays_whole_and_is_used(bench):
    made = {"default": {"all": "mine", "other": "kept"}, "same": {"all": "central"}, "few": {"other": "kept"}}
    own = {namespace: bench.licences(namespace, **data) for namespace, data in made.items()}
    bench.home.create(manifest(NAMESPACE, "created", ""))
    own["created"] = bench.home.create(manifest(SECRET, NAME, "created", data=encoded(all="central")))
    for namespace in own:
        create_node(bench.home, "early", namespace)
    for text in "central", "renewed":
        central = bench.licences(CENTRAL, all=text, **{"24-10": text})
        bench.fleet.settle()
    create_node(bench.home, "late", version="24.10.1")
    create_node(bench.home, "big", "few", model="ixr-x3b")
    bench.fleet.settle()
    assert mounted(bench, "late") == "all.key"
    assert f"few/{NAME}" in events(bench.home, "LicenseMissing", "big")[0]
    bench.home.delete(central)
    bench.fleet.settle()
    assert {namespace: secret(bench, namespace) for namespace in own} == own


def test_our_copy_is_kept_in_step_but_for_what_a_user_wrote_in_it(start):
    bench = start(srlinux_license_namespace="keys")
    create_node(bench.home, "unlicensed", model="ixr6e")
    bench.fleet.settle()
    assert f"keys/{NAME}" in events(bench.home, "LicenseMissing", "unlicensed")[0]

    bench.licences("keys", all="first", old="first", edited="first")
    bench.fleet.assert_idempotent()
    assert secret(bench)["data"] == encoded(all="first", old="first", edited="first")
    bench.home.patch(secret(bench), {"data": encoded(edited="mine", added="mine")})
    central = bench.licences("keys", all="renewed", edited="renewed", new="renewed")
    create_node(bench.home, "beside-the-source", "keys")
    bench.fleet.assert_idempotent()
    assert secret(bench)["data"] == encoded(all="renewed", new="renewed", edited="mine", added="mine")
    assert secret(bench, "keys") == central


@pytest.mark.parametrize("creator", ["the release", "a user"])
def test_of_the_secrets_that_the_last_release_wrote_to_only_its_own_are_renewed(bench, creator):
    """That release marked nothing: it created and patched under the controller's field manager."""
    api, release = bench.home._backend.api, "wireloom-srlinux-node"
    manager = release if creator == "the release" else "kubectl-create"
    api.create(manifest(SECRET, NAME, data=encoded(all="first")), manager=manager)
    api.patch(SECRET, "default", NAME, {"data": encoded(all="second", old="second")}, manager=release)
    before = secret(bench)
    create_node(bench.home, "srl")
    for text in "third", "fourth":
        bench.licences(CENTRAL, all=text)
        bench.fleet.settle()
        assert secret(bench)["data"] == (encoded(all=text) if manager == release else before["data"])
