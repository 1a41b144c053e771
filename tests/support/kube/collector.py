"""An API server with the real controllers that collect garbage and finish deleting namespaces."""

from contextlib import contextmanager

from support.api import GADGET_CRD, WIDGET_CRD, Api

from wireloom.local import LocalFleet, Process, find


@contextmanager
def collecting_server(folder):
    with LocalFleet(["mgmt"]) as fleet:
        Api(home := fleet["mgmt"]).install(WIDGET_CRD, GADGET_CRD)
        flags = ["--controllers=garbagecollector,namespace", "--leader-elect=false", "--secure-port=0"]
        command = [find("kube-controller-manager"), f"--kubeconfig={home.kubeconfig}", *flags]
        with Process("collector", command, log=folder / "log"):
            yield home
