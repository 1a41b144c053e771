"""`wireloom cluster add --create-account`. tests/deploy has it with a real token controller."""

import base64

import pytest
import yaml
from support.api import CONFIG_MAP, EXAMPLE, NAMESPACE, SECRET, WIDGET, Api
from support.deployed import printed
from support.installation import eventually

from wireloom import ApiError, Forbidden, Kind
from wireloom.installation.members.account import MemberAccount
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import Trust, parse_untrusted
from wireloom.local import LocalFleet

ACCOUNT = Kind("v1", "ServiceAccount")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")


def add(installation, *args, name="edge1", user="admin"):
    path = installation.folder / "member.yaml"
    path.write_text(installation.servers["edge1"].kubeconfig_for(user))
    account = f"--service-account={installation.namespace}/ours"
    return installation.cli("cluster", "add", name, *args, f"--from-kubeconfig={path}", account, redis="")


def stored(installation):
    return base64.b64decode(installation["mgmt"].get(SECRET, "edge1-kubeconfig")["data"]["value"])


def is_refused(client, code=401):
    try:
        client.list(NAMESPACE)
    except ApiError as error:
        return error.code == code
    return False


def is_forbidden(client, secret, namespace):
    try:
        client.get(SECRET, namespace, secret)
    except Forbidden:
        return True
    return False


@pytest.mark.system
def test_the_account_has_what_the_apps_need_and_adding_again_narrows_it_and_rotates(installation):
    edge, leases = installation["edge1"], f"{installation.namespace}-leases"
    done = add(
        installation, EXAMPLE, "problems", "--problems-heartbeat-namespace", leases, "--create-account"
    )
    assert done.returncode == 0, done.stderr
    [user] = (one["user"] for one in yaml.safe_load(stored(installation))["users"])
    assert list(user) == ["token"]
    assert user["token"] not in done.stdout + done.stderr + edge.server.kubeconfig_for("admin")
    assert len(edge.list(ROLE, namespace=leases)) == 1
    with KubeClient(parse_untrusted(stored(installation), Trust())) as first:
        edge.widget("blue")
        assert first.get(WIDGET, installation.namespace, "blue")["spec"] == {"size": 1}
        with pytest.raises(Forbidden):
            first.list(SECRET, installation.namespace)

        done = add(installation, "--create-account")
        assert "No APP was named" in done.stderr
        assert edge.list(ROLE, namespace=leases) == []
        eventually(lambda: is_refused(first), "the old token to be refused")
    with KubeClient(parse_untrusted(stored(installation), Trust())) as second:
        assert second.list(NAMESPACE)
        with pytest.raises(Forbidden):
            second.list(CONFIG_MAP, installation.namespace)

    [token] = edge.list(SECRET)
    with KubeClient(parse_untrusted(stored(installation), Trust())) as last:
        done = installation.cli("cluster", "remove", "edge1")
        assert f"{token['metadata']['name']} is revoked" in done.stdout
        eventually(lambda: is_refused(last), "the last token to be refused")


@pytest.mark.system
def test_a_token_that_may_not_revoke_itself_takes_an_administrator(installation):
    edge, admin = installation["edge1"], f"--from-kubeconfig={installation.folder / 'member.yaml'}"
    for flags, is_revoked in ([], False), ([admin], True):
        assert add(installation, "--create-account").returncode == 0
        token = installation["mgmt"].list(SECRET)[0]["metadata"]["annotations"]["wireloom.io/member-token"]
        edge.delete(ROLE, name := token.partition("/")[2])
        with KubeClient(parse_untrusted(stored(installation), Trust())) as account:
            eventually(lambda name=name: is_forbidden(account, name, installation.namespace))
        done = installation.cli("cluster", "remove", "edge1", *flags)
        assert (done.returncode, installation["mgmt"].list(SECRET)) == (0, [])
        assert (edge.get(SECRET, name) is None) == is_revoked
        assert (f"valid until you delete the Secret {token}" in done.stderr) != is_revoked


@pytest.mark.system
def test_a_token_that_would_soon_end_is_refused_and_revoked(installation):
    with LocalFleet(["edge1"], ["--service-account-max-token-expiration=24h"]) as fleet:
        installation.servers["edge1"] = fleet["edge1"]
        done = add(installation, "--create-account")
        assert (done.returncode, "no lasting token" in done.stderr) == (1, True)
        assert installation["mgmt"].list(SECRET) == []
        assert Api(fleet["edge1"], installation.namespace).list(SECRET) == []


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        (["--create-account"], {"user": "limited"}, "Give an administrator's kubeconfig"),
        (["--create-account"], {"name": "mgmt"}, "the home cluster's name"),
        ([EXAMPLE], {}, "--create-account makes: give that too"),
    ],
)
def test_a_refusal_leaves_both_clusters_as_they_were(installation, args, options, message):
    done = add(installation, *args, **options)
    assert done.returncode
    assert message in done.stderr
    assert installation["mgmt"].list(SECRET) == installation["edge1"].list(ACCOUNT) == []


def test_an_earlier_account_works_until_the_new_one_is_stored(installation):
    assert add(installation, "--create-account").returncode == 0
    other = f"--service-account={installation.namespace}/other"
    manifests = printed("rbac", "--for=member", f"--installation={installation.name}", other)
    account = MemberAccount(str(installation.folder / "member.yaml"), None, manifests)
    with KubeClient(parse_untrusted(stored(installation), Trust())) as earlier:
        account.create()
        assert earlier.list(NAMESPACE)
        account.prune()
        eventually(lambda: is_refused(earlier, 403))
