"""Redis as people run it: with TLS, ACLs, replicas and sentinels. All on loopback."""

import re
from urllib.parse import quote, urlencode

import redis
from support.api import ROOT

from wireloom.local import RedisServer
from wireloom.local.servers import certificates

PASSWORD = "hunter2@:/?#%41;+,&=é"
SENTINEL_PASSWORD = "hunter2+for/sentinels"


def write_certificates(folder):
    """A new authority's files, by the URL options that name them. The server's own is beside them."""
    made = certificates.generate()
    folder.mkdir(exist_ok=True)
    contents = {
        "ssl_ca_certs": made.authority,
        "ssl_certfile": made.kubelet_client_certificate,
        "ssl_keyfile": made.serving_key,
    }
    for name, pem in (contents | {"server": made.serving_certificate}).items():
        (folder / name).write_bytes(pem)
    return {name: folder / name for name in contents}


def socket_url(path):
    return f"unix://:{quote(PASSWORD, safe='')}@{path}"


def documented_acl(installation):
    rules = re.search(r">PASSWORD (.+?)```", (ROOT / "docs/redis.md").read_text(), re.DOTALL)[1]
    return rules.replace("wireloom:", f"{installation}:").split()


class TunedRedis(RedisServer):
    """Has more `lines` of configuration. With `tls` it wants a client certificate. `admin` needs none."""

    def __init__(self, *lines, tls=None):
        super().__init__()
        self.password, self.lines, self.tls = PASSWORD, lines, tls
        self.socket = self.folder / "socket"
        self.admin = redis.Redis(
            unix_socket_path=str(self.socket), password=PASSWORD, retry=None, protocol=2, socket_timeout=30
        )

    @property
    def url(self):
        return self.url_for("")

    def url_for(self, user, **options):
        query = urlencode({**(self.tls or {}), **options})
        return (
            f"redis{'s' * bool(self.tls)}://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/0?{query}"
        )

    def add_user(self, name, *rules):
        self.admin.execute_command("ACL", "SETUSER", name, "on", f">{PASSWORD}", *rules)
        self.lines += (" ".join([f"user {name} on >{PASSWORD}", *rules]),)  # for after a restart
        return self.url_for(name)

    def _prepare(self):
        config = self.folder / "redis.conf"
        lines = [
            "bind 127.0.0.1",
            f"unixsocket {self.socket}",
            *self._listening(),
            *self._role(),
            *self.lines,
        ]
        config.write_text("\n".join(lines) + "\n")
        return [str(config)]

    def _role(self):
        return [
            f'requirepass "{PASSWORD}"',
            f'masterauth "{PASSWORD}"',
            'save ""',
            "repl-diskless-sync-delay 0",
        ]

    def _listening(self):
        if not self.tls:
            return [f"port {self.port}"]
        return [
            "port 0",
            f"tls-port {self.port}",
            "tls-replication yes",
            f"tls-ca-cert-file {self.tls['ssl_ca_certs']}",
            f"tls-cert-file {self.tls['ssl_ca_certs'].with_name('server')}",
            f"tls-key-file {self.tls['ssl_keyfile']}",
            f"tls-client-cert-file {self.tls['ssl_certfile']}",
            f"tls-client-key-file {self.tls['ssl_keyfile']}",
        ]

    def _is_ready(self):
        try:
            return self.admin.ping()
        except redis.RedisError:
            return False


class Valkey(TunedRedis):
    program = "valkey-server"


class Sentinel(TunedRedis):
    """Monitors `primary` as the service `main`."""

    def __init__(self, primary, *, quorum):
        super().__init__(tls=primary.tls)
        self.extra_args = ["--sentinel"]
        self.admin.connection_pool.connection_kwargs["password"] = SENTINEL_PASSWORD
        self._monitor = f"127.0.0.1 {primary.port} {quorum}"

    def _role(self):
        return [
            f'requirepass "{SENTINEL_PASSWORD}"',
            f"sentinel monitor main {self._monitor}",
            f'sentinel auth-pass main "{PASSWORD}"',
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 4000",
        ]

    def knows(self, *, peers):
        about = self.admin.sentinel_master("main")
        replicas = [one for one in self.admin.sentinel_slaves("main") if one["master-link-status"] == "ok"]
        return replicas and about["num-other-sentinels"] == peers


def sentinel_url(*sentinels, service="main", password=SENTINEL_PASSWORD):
    tls, hosts = sentinels[0].tls or {}, ",".join(f"127.0.0.1:{one.port}" for one in sentinels)
    query = urlencode({**tls, "sentinel_password": password})
    return f"redis{'s' * bool(tls)}+sentinel://:{quote(PASSWORD, safe='')}@{hosts}/{service}/2?{query}"
