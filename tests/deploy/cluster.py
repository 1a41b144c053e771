"""What a chart's Pods need beyond a kubelet: service accounts, and something in place of a service proxy."""

import ctypes
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from support.api import POD, WIDGET
from support.deployed import manifest
from support.installation import eventually

from wireloom import Kind, WireloomError
from wireloom.local import ApiServer, Process
from wireloom.local.node.main import pump
from wireloom.local.servers import programs

SERVICE = Kind("v1", "Service")


class ServerWithAccounts(ApiServer):
    """Its Pods get their accounts' tokens. It needs `start_account_controllers`."""

    def _prepare(self):
        return [flag for flag in super()._prepare() if flag != "--disable-admission-plugins=ServiceAccount"]


def start_account_controllers(stack, server):
    (authority := server.folder / "authority.crt").write_bytes(server.authority)
    command = [
        programs.find("kube-controller-manager"),
        *(f"--kubeconfig={server.kubeconfig}", "--secure-port=0", "--leader-elect=false"),
        "--controllers=serviceaccount,serviceaccount-token,root-ca-cert-publisher",
        f"--service-account-private-key-file={server.folder}/service-account.key",
        f"--root-ca-file={authority}",
    ]
    stack.enter_context(Process("accounts", command, log=server.folder / "accounts.log", grace=0))


class Services:
    """Carries connections within a node's network, where each Service address is the node's own."""

    def __init__(self, stack, node, api):
        self._stack, self._api = stack, api
        self._network = f"/proc/{node.pid}/ns/net"
        self.entering = ["nsenter", f"--net={self._network}"]
        node.run("ip", "route", "add", "local", "10.96.0.0/16", "dev", "lo")

    def inside(self, function):
        def call():
            with open(self._network) as namespace:
                assert not ctypes.CDLL(None).setns(namespace.fileno(), 0)
            return function()

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()

    def endpoint(self, namespace, name):
        """Where the Service leads: a ready Pod of its selector, at its target port."""
        spec = self._api.get(SERVICE, namespace, name)["spec"]
        labels = ",".join(f"{key}={value}" for key, value in spec["selector"].items())
        for pod in self._api.list(POD, namespace, labels=labels):
            if is_ready(pod):
                return pod["status"]["podIP"], spec["ports"][0]["targetPort"]
        raise ConnectionRefusedError(f"no Pod of the Service {name} is ready")

    def lead_to_service(self, address, namespace, name):
        self._relay(address, partial(self._dial, namespace, name))

    def lead_to_server(self, address, server):
        self._relay(address, lambda: socket.create_connection(("127.0.0.1", server.port)))

    def publish(self, namespace, name):
        """In place of a load balancer. Returns a port of the machine's loopback."""
        return publish(self._stack, partial(self._dial, namespace, name))

    def _dial(self, namespace, name):
        target = self.endpoint(namespace, name)
        return self.inside(lambda: socket.create_connection(target))

    def _relay(self, address, dial):
        _carry(self._stack, self.inside(lambda: socket.create_server(address)), dial)


def publish(stack, dial):
    """Returns a port of the machine's loopback, where API servers can reach what `dial` connects to."""
    listener = socket.create_server(("127.0.0.1", 0))
    _carry(stack, listener, dial)
    return listener.getsockname()[1]


def _carry(stack, listener, dial):
    stack.enter_context(listener)
    stack.callback(listener.shutdown, socket.SHUT_RDWR)

    def splice(client):
        with suppress(OSError, WireloomError), client, dial() as server:
            answers = _in_background(pump, server, client)
            pump(client, server)
            answers.join()

    def serve():
        with suppress(OSError):
            while True:
                _in_background(splice, listener.accept()[0])

    _in_background(serve)


def wait_until_refused(api, name, owner):
    """Until gate.py says that `owner`, a CLUSTER/NAMESPACE, has a Widget of that name.

    It asks by a dry run in `kube-public`, since what is admitted before the handler is registered would stay.
    """
    widget = manifest(WIDGET, name, "kube-public", spec={"size": 1})

    def is_refused():
        try:
            api.client.create(widget, manager="test", dry_run=True)
        except WireloomError as error:
            return f"the name is in use in {owner}" in str(error)
        return False

    eventually(is_refused, f"the webhook to refuse {name}", timeout=120)


def is_ready(pod):
    return any(
        (one["type"], one["status"]) == ("Ready", "True") for one in pod["status"].get("conditions", ())
    )


def _in_background(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
