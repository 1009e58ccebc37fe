"""The dielectrics that a layer can name."""

import difflib
import re
from dataclasses import dataclass

from eesgen.errors import BadInput


@dataclass(frozen=True)
class Material:
    """Nominal values at ``frequency_hz``, which the solver holds constant over the band."""

    name: str
    permittivity: float
    loss_tangent: float
    frequency_hz: float
    source: str


_RF_VIEW = "Rogers' value, as tabulated by RF View"
_EMERGE = "Rogers' value, as tabulated in emsutil 1.1.4"
_TYPICAL = "typical of films; not checked against a data sheet"

MATERIALS = (
    Material("RO4003C", 3.55, 0.0027, 10e9, _RF_VIEW),
    Material("RO4350B", 3.66, 0.0037, 10e9, _RF_VIEW),
    Material("RO3003", 3.00, 0.0011, 10e9, _EMERGE),
    Material("RO3006", 6.15, 0.0020, 10e9, _EMERGE),
    Material("RO3010", 10.2, 0.0022, 10e9, _RF_VIEW),
    Material("RT5870", 2.33, 0.0012, 10e9, _EMERGE),
    Material("RT5880", 2.20, 0.0009, 10e9, _RF_VIEW),
    Material("FR4", 4.4, 0.02, 10e9, "typical; RF View gives 4.2 to 4.8 and 0.015 to 0.025"),
    Material("polyimide", 3.4, 0.004, 1e9, _TYPICAL),
    Material("PET", 3.0, 0.01, 10e9, _TYPICAL),
    # The recommendation gives a conductivity of 0.0036 (f/GHz)^1.3394 S/m.
    Material("glass", 6.31, 0.0224, 10e9, "ITU-R P.2040, as tabulated in Sionna RT 2.2"),
    Material("air", 1.0, 0.0, 10e9, "taken as vacuum, at any frequency"),
)


def find_material(name: str) -> Material:
    """The table's row, whatever the case and punctuation: ``fr-4``, ``RT/duroid 5880``."""
    by_key = {_key(material.name): material for material in MATERIALS}
    if _key(name) in by_key:
        return by_key[_key(name)]
    close = difflib.get_close_matches(_key(name), by_key, n=1)
    guess = f" Did you mean {by_key[close[0]].name}?" if close else ""
    raise BadInput(
        f"Unknown material '{name}'.{guess} Use one of "
        f"{', '.join(material.name for material in MATERIALS)}, "
        "or give the permittivity and loss tangent, like 3.55,0.0027:0.203mm."
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]|duroid|rogers", "", name.casefold())
