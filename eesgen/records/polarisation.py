"""Circular polarisation, axial ratio and phase, from S as (..., out, in) with its linear ports.

Senses are IEEE's: seen from behind as it travels, a right-hand wave turns clockwise. Seen from the
front, TE lies a quarter turn anticlockwise from TM. So under exp(+jωt) a right-hand wave is
(TM + j·TE)/√2 on its way to the back, and (TM − j·TE)/√2 on its way to the front.

An S of two ports is that of a surface on which TM does the same as TE.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eesgen.errors import BadInput, choose
from eesgen.options import is_number, number

Values = NDArray[np.complexfloating[Any, Any]]
Reals = NDArray[np.floating[Any]]
Polarisation = str | float
"""TE, TM, RHCP or LHCP; or linear, at so many degrees from TM towards TE."""

CIRCULAR_PORT_NAMES = ("front RHCP", "back RHCP", "front LHCP", "back LHCP")
SLANT = 45.0

_FRONT, _BACK = 0, 1
# As (TE, TM), on the way to the back.
_STATES = {"TE": (1, 0), "TM": (0, 1), "RHCP": (1j, 1), "LHCP": (-1j, 1)}


def circular(s: Values) -> Values:
    """(..., 4, 4): S between the ports of `CIRCULAR_PORT_NAMES`."""
    turned = np.empty((*s.shape[:-2], 4, 4), s.dtype)
    for leaving, entering in np.ndindex(2, 2):
        into, out_of = _senses(to_back=entering == _FRONT), _senses(to_back=leaving == _BACK)
        turned[..., leaving::2, entering::2] = out_of.conj().T @ _jones(s, leaving, entering) @ into
    return turned


def outgoing(s: Values, incident: Polarisation, reflected: bool = False) -> Values:
    """(..., 2): TE and TM of the transmitted or reflected wave, for a unit wave from the front."""
    jones, state = _jones(s, _FRONT if reflected else _BACK, _FRONT), jones_vector(incident, True)
    # An attached result may lack the polarisation that isn't sent in.
    return np.asarray(jones[..., state != 0] @ state[state != 0])


def co_polar(s: Values, incident: Polarisation, reflected: bool = False) -> Values:
    """(...): the part of that wave which has the incident polarisation, or the same sense."""
    state = jones_vector(incident, to_back=not reflected)
    return np.asarray(outgoing(s, incident, reflected)[..., state != 0] @ state[state != 0].conj())


def phase_deg(s: Values, incident: Polarisation = "TE", reflected: bool = False) -> Reals:
    """(...): of the co-polar wave, between the outer faces, within ±180. Delay is negative."""
    return np.angle(co_polar(s, incident, reflected), deg=True)


def axial_ratio_db(s: Values, incident: Polarisation = SLANT, reflected: bool = False) -> Reals:
    """(...): 0 for a circular wave, inf for a linear one, and NaN where there is no wave."""
    senses = abs(outgoing(s, incident, reflected) @ _senses(to_back=not reflected).conj())
    right, left = senses[..., 0], senses[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(20 * np.log10((right + left) / abs(right - left)))


def _jones(s: Values, leaving: int, entering: int) -> Values:
    """(..., out, in) between two faces, over TE and TM."""
    if s.shape[-2:] not in ((2, 2), (4, 4)):
        raise BadInput(f"S is (..., out, in) with two or four ports, not {s.shape}.")
    block = s[..., leaving::2, entering::2]
    return block if s.shape[-1] == 4 else block * np.eye(2)


def _senses(to_back: bool) -> Values:
    return np.stack([jones_vector("RHCP", to_back), jones_vector("LHCP", to_back)], axis=1)


def jones_vector(polarisation: Polarisation, to_back: bool) -> Values:
    """(2,): TE and TM of a unit wave on its way to the back, or to the front."""
    if is_number(polarisation):
        angle = np.radians(number(polarisation, "polarisation"))
        return np.array([np.sin(angle), np.cos(angle)], complex).round(15)
    state = np.array(_STATES[choose("polarisation", str(polarisation), _STATES)], complex)
    return np.asarray((state if to_back else state.conj()) / np.linalg.norm(state))
