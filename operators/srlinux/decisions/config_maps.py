"""The ConfigMaps that all nodes of a namespace share. Their names and keys are srl-controller's."""

from collections.abc import Collection, Mapping
from importlib.resources import files

from wireloom.model.objects import Object

from ...apis.srlinux.hardware import MODELS, SUPERSEDED
from .. import scripts

VARIANTS, TOPOMAC, ENTRYPOINT = "srlinux-variants", "srlinux-topomac-script", "srlinux-kne-entrypoint"

CONTENTS = {
    VARIANTS: {model: hardware.template for model, hardware in MODELS.items()},
    TOPOMAC: {"topomac.sh": (files(scripts) / "topomac.sh").read_text("utf-8")},
    ENTRYPOINT: {"kne-entrypoint.sh": (files(scripts) / "kne-entrypoint.sh").read_text("utf-8")},
}


def outdated(variants: Mapping[str, str]) -> set[str]:
    return {model for model, hardware in SUPERSEDED.items() if variants.get(model) == hardware.template}


def mounted_variants(pod: Object) -> set[str]:
    sources = (volume.get("configMap", {}) for volume in pod["spec"].get("volumes", ()))
    return {item["key"] for one in sources if one.get("name") == VARIANTS for item in one.get("items", ())}


def variants_to_write(variants: Mapping[str, str], mounted: Collection[str]) -> dict[str, str]:
    """A user's own variant stays. So does one that a Pod mounts, or a restart would change its hardware."""
    replaceable = outdated(variants).difference(mounted)
    return {
        key: text for key, text in CONTENTS[VARIANTS].items() if key not in variants or key in replaceable
    }


def variant_for(model: str, variants: Mapping[str, str]) -> str | None:
    """The key to mount. It is the model's other spelling if the model's own is missing or outdated."""
    others = (key for key, hardware in MODELS.items() if hardware is MODELS.get(model))
    present, old = [key for key in (model, *others) if key in variants], outdated(variants)
    return min(present, key=lambda key: key in old, default=None)


def chassis_mode(key: str, variants: Mapping[str, str]) -> str:
    """Empty for a variant that is not ours, since it may describe other line cards."""
    return MODELS[key].mode if variants[key] == CONTENTS[VARIANTS].get(key) else ""
