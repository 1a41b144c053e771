"""What a chart's Pods need beyond a kubelet: service accounts, and something in place of a service proxy."""

import ctypes
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support.api import POD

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
        def dial():
            target = self.endpoint(namespace, name)
            return self.inside(lambda: socket.create_connection(target))

        self._relay(address, dial)

    def lead_to_server(self, address, server):
        self._relay(address, lambda: socket.create_connection(("127.0.0.1", server.port)))

    def _relay(self, address, dial):
        listener = self._stack.enter_context(self.inside(lambda: socket.create_server(address)))
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)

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


def is_ready(pod):
    return any(
        (one["type"], one["status"]) == ("Ready", "True") for one in pod["status"].get("conditions", ())
    )


def _in_background(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
