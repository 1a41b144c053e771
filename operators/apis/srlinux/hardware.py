"""The chassis that SR Linux can emulate. The names and numbers are containerlab's."""

from typing import NamedTuple

_TEMPLATE = """\
chassis_configuration:
  chassis_type: {0.chassis}
  base_mac: 02:__RANDMAC__:00:00:00
  cpm_card_type: {0.control_card}
slot_configuration:
  1:
    card_type: {0.line_card}
    mda_type: {0.adapter}
"""


class Hardware(NamedTuple):
    chassis: int
    control_card: int
    line_card: int
    adapter: int
    needs_licence: bool = False
    mode: str = ""  # Which generation of line cards a modular chassis boots for.

    @property
    def template(self) -> str:
        return _TEMPLATE.format(self)


TYPES = {
    "ixs-a1": Hardware(80, 196, 196, 8),
    "ixr-d1": Hardware(64, 175, 175, 196),
    "ixr-d2": Hardware(65, 176, 176, 195),
    "ixr-d2l": Hardware(72, 187, 187, 208),
    "ixr-d3": Hardware(66, 177, 177, 194),
    "ixr-d3l": Hardware(73, 188, 188, 202),
    "ixr-d4": Hardware(78, 189, 189, 210),
    "ixr-d5": Hardware(71, 190, 190, 201),
    "ixr-h2": Hardware(61, 179, 179, 197),
    "ixr-h3": Hardware(62, 178, 178, 198),
    "ixr-h4": Hardware(79, 191, 191, 211),
    "ixr-h4-32d": Hardware(84, 18, 18, 25),
    "ixr-h5-32d": Hardware(47, 180, 180, 106),
    "ixr-h5-64d": Hardware(85, 171, 171, 18),
    "ixr-h5-64o": Hardware(98, 157, 157, 154),
    "ixr-h6": Hardware(105, 85, 85, 87),
    "ixr-6": Hardware(42, 69, 127, 36),
    "ixr-10": Hardware(43, 69, 127, 36),
    "ixr-6e": Hardware(68, 184, 182, 199, needs_licence=True, mode="GEN2CP_ONLY"),
    "ixr-10e": Hardware(69, 184, 182, 199, needs_licence=True, mode="GEN2CP_ONLY"),
    "ixr-18e": Hardware(70, 184, 33, 13, needs_licence=True, mode="GEN3_ONLY"),
    "ixr-x1b": Hardware(82, 32, 32, 19, needs_licence=True),
    "ixr-x3b": Hardware(81, 27, 27, 12, needs_licence=True),
    "ixr-x4": Hardware(96, 60, 60, 56, needs_licence=True),
    "sxr-1-32d": Hardware(52, 3, 3, 28, needs_licence=True),
    "sxr-1d-32d": Hardware(54, 11, 11, 201, needs_licence=True),
    "sxr-1x-44s": Hardware(51, 2, 2, 40, needs_licence=True),
}
# srl-controller, KNE and older topologies write a type without its dashes.
MODELS = {spelling: one for name, one in TYPES.items() for spelling in (name.replace("-", ""), name)}

# What earlier releases stored in the ConfigMap of variants, where it differs from today's.
SUPERSEDED = {
    "ixrd2l": Hardware(72, 187, 187, 200),
    "ixr6e": Hardware(2, 184, 182, 199),
    "ixr10e": Hardware(4, 184, 182, 199),
}
