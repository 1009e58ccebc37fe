"""The frequencies above which a periodic sheet scatters into more than the specular order."""

import numpy as np

from eesgen.records.stack import NORMAL, Incidence, Layer, Stack
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S, wavenumber

# A layer of less phase thickness k₀·d·√(ε − 1) slows a guided wave too little to tell that onset
# from the grating lobe's.
_THICK_RAD = 0.5


def grating_lobe_hz(period_m: float, incidence: Incidence = NORMAL, index: float = 1.0) -> float:
    """Where a second Floquet order first propagates in a medium of this refractive index."""
    # The positive root of |k₀·tilt + G| = index·k₀, for the shortest G that faces the wave.
    facing = max(map(abs, incidence.tilt))
    root = np.sqrt(index**2 - np.hypot(*incidence.tilt) ** 2 + facing**2)
    return float(SPEED_OF_LIGHT_M_S / period_m / (facing + root))


def trapped_order(
    stack: Stack, period_m: float, incidence: Incidence, highest_hz: float
) -> tuple[float, Layer] | None:
    """Where an order first propagates inside a thick layer, if it does so by `highest_hz`."""
    k0 = wavenumber(np.array(highest_hz))
    thick = [
        layer
        for layer in stack.layers
        if k0 * layer.thickness_m * np.sqrt(layer.permittivity - 1) >= _THICK_RAD
    ]
    if not thick:
        return None
    densest = max(thick, key=lambda layer: layer.permittivity)
    onset_hz = grating_lobe_hz(period_m, incidence, np.sqrt(densest.permittivity))
    return (onset_hz, densest) if onset_hz <= highest_hz else None
