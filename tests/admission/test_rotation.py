"""Certificates and tokens change while writes go on."""

import base64
from datetime import timedelta

import pytest
from admission.harness import APP, Balancer, Load, post, presented, write_certificate
from support.api import SECRET
from support.installation import eventually
from wireloom.webhook.tls import authorities
from wireloom.webhook.tls.certificates import found_in
from wireloom.webhook.tls.keyring import Keyring

from wireloom import UsageError, WireloomError
from wireloom.installation.webhooks.configurations import Configurations
from wireloom.local.ports import free_port


@pytest.mark.system
@pytest.mark.parametrize("own_files", [False, True])
def test_a_rotation_drops_no_request(guarded, own_files):
    ports, folder = [free_port(), free_port()], guarded.folder / "tls"
    if own_files:
        write_certificate(guarded.options.setdefault("webhook_cert_dir", folder))
        (folder / "ca.crt").unlink()  # The first certificate is then its own anchor.
    with Balancer(ports) as balancer:
        guarded.options["webhook_url"] = f"https://127.0.0.1:{balancer.port}"
        guarded.start("watcher", APP)
        for count, port in enumerate(ports, 1):
            guarded.start("webhook", APP, webhook_bind_address=f"127.0.0.1:{port}")
            guarded.wait_replicas(count)
        guarded.wait_guarded("edge1")
        before, old_url = set(map(presented, ports)), guarded.url("edge1")

        def bundle():
            return base64.b64decode(guarded.configuration("edge1")["webhooks"][0]["clientConfig"]["caBundle"])

        old_bundle = bundle()
        with Load(guarded) as load:
            if own_files:
                write_certificate(folder)
            else:
                guarded["mgmt"].delete(SECRET, f"{guarded.name}-webhook")
            eventually(lambda: before.isdisjoint(map(presented, ports)), "new certificates")
            eventually(lambda: old_bundle not in bundle(), "the old authority to be dropped")
            load.wait_for_more()

        assert (load.dropped, load.wrong) == ([], [])
        assert post(guarded.url("edge1"), b"")[0] == 400
        assert post(old_url, b"")[0] == (400 if own_files else 404)


@pytest.fixture
def keyring(installation):
    home = installation["mgmt"].client
    return lambda: Keyring(home, Configurations(home, installation.settings(), installation.name))


def test_an_authority_gets_a_successor_in_time_and_goes_once_that_is_in_force(keyring, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authorities, "LIFETIME", timedelta(days=121))
        (first := keyring()).open()
    [old] = first.authorities
    first.refresh(tend=False)
    assert first.authorities == [old], "only the replica that registers adds one"

    first.refresh(tend=True, in_force=old.name)
    (second := keyring()).open()
    names = [one.name for one in second.authorities]
    assert (len(names), names[0]) == (2, old.name)

    first.refresh(tend=True, in_force=names[1])
    second.refresh(tend=False)
    assert [one.name for one in second.authorities] == names[1:]


def test_a_replica_that_starts_on_a_deleted_secret_loses_no_authority(keyring, installation):
    (running := keyring()).open()
    [old] = running.authorities
    installation["mgmt"].delete(SECRET, f"{installation.name}-webhook")
    (started := keyring()).open()
    running.refresh(tend=False)
    started.refresh(tend=False)
    assert len(started.authorities) == 2
    assert old.pem in [one.pem for one in started.authorities]


def test_an_expired_authority_is_replaced_at_the_start(keyring, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authorities, "LIFETIME", timedelta(hours=-1))
        keyring().open()
    (later := keyring()).open()
    assert [one.has_expired for one in later.authorities] == [False]


def test_the_secrets_namespace_is_made_if_it_is_missing(installation):
    home, namespace = installation["mgmt"].client, f"{installation.name}-new"
    Keyring(home, Configurations(home, installation.settings(lease_namespace=namespace), "w")).open()
    assert installation["mgmt"].get(SECRET, "w-webhook", namespace=namespace)
    installation["mgmt"].delete(SECRET, "w-webhook", namespace=namespace)


def test_someone_elses_secret_of_that_name_is_left_alone(keyring, installation):
    installation["mgmt"].create(SECRET, f"{installation.name}-webhook", stringData={"tls.crt": "theirs"})
    with pytest.raises(WireloomError, match="is not the webhook's"):
        keyring().open()


def test_files_that_no_cluster_would_accept_are_refused(tmp_path):
    def refusal(host="127.0.0.1"):
        with pytest.raises(UsageError) as raised:
            found_in(str(tmp_path), host)
        return str(raised.value)

    assert "tls.crt: No such file" in refusal()
    write_certificate(tmp_path, key_of_another=True)
    assert "tls.key is not the key of tls.crt" in refusal()
    write_certificate(tmp_path / "other")
    write_certificate(tmp_path)
    assert "no subjectAltName for hooks.example.com" in refusal("hooks.example.com")
    (tmp_path / "ca.crt").write_bytes((tmp_path / "other/ca.crt").read_bytes())
    assert "ca.crt does not vouch for tls.crt" in refusal()
    (tmp_path / "tls.crt").write_text("nothing")
    assert "tls.crt has no certificate in PEM" in refusal()


def test_files_as_an_editor_saves_them_give_the_same_anchor_and_no_key(tmp_path):
    write_certificate(tmp_path)
    clean = found_in(str(tmp_path), "localhost").anchor
    (tmp_path / "ca.crt").write_bytes(
        (tmp_path / "ca.crt").read_bytes() + (tmp_path / "tls.key").read_bytes()
    )
    for file in tmp_path.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().strip().replace(b"\n", b"\r\n"))
    assert found_in(str(tmp_path), "localhost").anchor == clean
