"""The ConfigMaps that all nodes of a namespace share. Their names and keys are srl-controller's."""

from importlib.resources import files

from .. import scripts

VARIANTS, TOPOMAC, ENTRYPOINT = "srlinux-variants", "srlinux-topomac-script", "srlinux-kne-entrypoint"
NEED_A_LICENCE = ("ixr6e", "ixr10e")

_HARDWARE = {  # the types of the chassis, its control card, its line card and that card's adapter
    "ixrd1": (64, 175, 175, 196),
    "ixrd2": (65, 176, 176, 195),
    "ixrd2l": (72, 187, 187, 200),
    "ixrd3": (66, 177, 177, 194),
    "ixrd3l": (73, 188, 188, 202),
    "ixrh2": (61, 179, 179, 197),
    "ixrh3": (62, 178, 178, 198),
    "ixr6": (42, 69, 127, 36),
    "ixr6e": (2, 184, 182, 199),
    "ixr10": (43, 69, 127, 36),
    "ixr10e": (4, 184, 182, 199),
}
_VARIANT = """\
chassis_configuration:
  chassis_type: {}
  base_mac: 02:__RANDMAC__:00:00:00
  cpm_card_type: {}
slot_configuration:
  1:
    card_type: {}
    mda_type: {}
"""

CONTENTS = {
    VARIANTS: {model: _VARIANT.format(*types) for model, types in _HARDWARE.items()},
    TOPOMAC: {"topomac.sh": (files(scripts) / "topomac.sh").read_text("utf-8")},
    ENTRYPOINT: {"kne-entrypoint.sh": (files(scripts) / "kne-entrypoint.sh").read_text("utf-8")},
}
