"""How much a cluster's hosts have left, counted as its scheduler does: by what Pods request."""

from collections.abc import Iterable

from wireloom.model.objects import Object

from ...kit.quantities import Amount

_NOTHING = Amount(pods=0)


class Capacity:
    """What is free on each of a cluster's hosts that are ready, and neither cordoned nor tainted."""

    def __init__(self, hosts: Iterable[Object], pods: Iterable[Object]) -> None:
        self.free = {
            host["metadata"]["name"]: Amount.of(host["status"].get("allocatable", {}))
            for host in hosts
            if _takes_pods(host)
        }
        self._whole = sum(self.free.values(), _NOTHING)
        live = (pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"))
        for pod in sorted(live, key=lambda one: "nodeName" not in one["spec"]):
            if not (host := pod["spec"].get("nodeName")):
                self.take(_requests(pod))
            elif host in self.free:
                self.free[host] -= _requests(pod)

    def count_fitting(self, need: Amount) -> int:
        return sum(free.times(need) for free in self.free.values())

    def take(self, need: Amount) -> None:
        """Deducts `need` from the emptiest host, which is where a scheduler usually puts a Pod."""
        if self.count_fitting(need):
            self.free[max(self.free, key=lambda host: self.free[host].times(need))] -= need

    def used_percent(self) -> tuple[float, float]:
        """The requested share of the CPU, and of the memory."""
        whole, free = self._whole, sum(self.free.values(), _NOTHING)
        return 100 - 100 * free.cpu / (whole.cpu or 1), 100 - 100 * free.memory / (whole.memory or 1)


def _takes_pods(host: Object) -> bool:
    spec, conditions = host.get("spec", {}), host.get("status", {}).get("conditions", ())
    is_barred = any(taint["effect"] != "PreferNoSchedule" for taint in spec.get("taints", ()))
    is_ready = any((one["type"], one["status"]) == ("Ready", "True") for one in conditions)
    return is_ready and not is_barred and not spec.get("unschedulable")


def _requests(pod: Object) -> Amount:
    def of(containers: Iterable[Object]) -> list[Amount]:
        return [Amount.of(one.get("resources", {}).get("requests", {})) for one in containers]

    inits = pod["spec"].get("initContainers", ())
    sidecars = [one for one in inits if one.get("restartPolicy") == "Always"]
    peaks = [sum(of([*pod["spec"]["containers"], *sidecars]), _NOTHING), *of(inits)]
    return Amount(max(one.cpu for one in peaks), max(one.memory for one in peaks))
