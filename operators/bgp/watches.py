"""Index and watch functions, which map an object to its rack. A rack has its BgpPeerDiscovery's name."""

from wireloom import Key
from wireloom.model.objects import Object

from .decisions.names import result_name
from .resources import LabelDiscovery
from .settings import Settings


def rack_by_label(label: str, obj: Object) -> str | None:
    value = obj["metadata"].get("labels", {}).get(label)
    return result_name(value) if value else None


def to_its_rack(settings: Settings, label: str, key: Key, obj: Object) -> list[Key]:
    return [Key(key.cluster, settings.namespace, rack)] if (rack := rack_by_label(label, obj)) else []


def to_all_racks(settings: Settings, key: Key, discovery: LabelDiscovery) -> list[Key]:
    values = discovery.racks if key.name == settings.default_name else ()
    return [Key(key.cluster, settings.namespace, result_name(value)) for value in values if value]
