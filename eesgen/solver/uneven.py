"""The spectrum of rooftops on uneven steps, in about as many orders as there are steps.

The lowest Floquet orders are kept as they are. The sum over all the others is replaced by a Gauss
rule with one node for each step (eq. 27), which is exact for the kernels 1 and 1/k between any two
pulses. Its nodes then act as orders whose numbers are not whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from eesgen.solver.arrays import Reals, Values
from eesgen.solver.mesh import EVEN, NO_MIRROR, ODD, Axis
from eesgen.solver.raster import centres

# Orders are summed one by one up to so many turns across the finest step, and at most so many.
_TURNS, _MOST_SUMMED = 2, 6000
# A combination of pulses with less of its energy beyond the exact orders needs no node.
_LEAST_SHARE = 1e-7


@dataclass(frozen=True)
class UnevenAxis(Axis):
    """Functions of unit height, which carry the incident wave's phase. Spectra hold their shapes.

    Under a mirror plane the lines are symmetric, and one of them is at the centre.
    """

    lines: tuple[float, ...] = ()
    exact: int = 0
    """The highest order that is kept as it is."""
    across: int = 0
    """The component of a current that is a pulse along this axis."""
    leans: bool = False

    def under(self, parities: tuple[int, ...], tilted: bool = False, leans: bool = False) -> Axis:
        return replace(self, parities=parities, tilted=tilted, leans=leans)

    @cached_property
    def orders(self) -> Reals:
        return self._waves[0]

    def transform(self, component: int, on_lines: bool) -> Values:
        """`on_lines` is as for a current. A field has the other kind of function."""
        orders, spectra = self._waves
        is_triangle = on_lines != self.in_apertures
        if is_triangle:
            widths = np.diff(self.lines)
            slopes = spectra / widths
            rates = 2 * np.pi * np.where(orders == 0, 1, orders)[:, None]
            spectra = 1j * (np.roll(slopes, 1, axis=1) - slopes) / rates
            spectra[orders == 0] = (np.roll(widths, 1) + widths) / 2
        if self.parities == (NO_MIRROR,):
            spectra = spectra * (1 if on_lines else 1j)
            if self.tilted:
                return np.asarray(spectra)
        else:
            spectra = spectra @ self.unfolding(component, is_triangle)
        return np.asarray(spectra.real + spectra.imag)

    @property
    def _waves(self) -> tuple[Values, Values]:
        # With both parities it is of no account which component has the pulses.
        component = self.across ^ self.in_apertures if len(self.parities) == 1 else 0
        return _waves(
            Axis(self.steps, self.parities), self.lines, self.exact, component, self.leans
        )


@lru_cache(maxsize=128)
def _waves(
    axis: Axis, lines: tuple[float, ...], exact: int, component: int, leans: bool
) -> tuple[Values, Values]:
    """The rising orders, and the spectra (order, step) of the pulses, which this component has."""
    is_folded = axis.parities in ((EVEN,), (ODD,))
    whole = np.arange(0 if is_folded else -exact, exact + 1)
    spectra = pulse_spectra(np.array(lines), whole)
    if is_folded:
        spectra[1:] *= np.sqrt(2)
    plain, over_k = _tail_sums(lines, exact)
    functions = None
    if axis.parities != (NO_MIRROR,):
        # (step, function): the pulses of the parities in use, as functions with real spectra.
        functions = axis.unfolding(component, False) * axis.phases(component, False)
        functions = functions[:, functions.any(axis=0)]
    if leans:
        nodes, tail = _gauss_rule(plain, over_k, functions)
        orders = np.concatenate([-nodes[::-1], whole, nodes])
        return orders, np.vstack([tail[::-1].conj(), spectra, tail])
    # Without a tilt along this axis, one node serves for both signs of the order.
    nodes, tail = _gauss_rule(2 * plain.real, 2 * over_k.real, functions)
    return np.append(whole, nodes), np.vstack([spectra, tail])


def pulse_spectra(lines: Reals, orders: Values) -> Values:
    """(order, step): the integrals of exp(2πj·order·u) between these lines."""
    widths, column = np.diff(lines), orders[:, None]
    turns = np.exp(2j * np.pi * column * centres(lines))
    return np.asarray(widths * np.sinc(column * widths) * turns)


@lru_cache(maxsize=16)
def _tail_sums(lines: tuple[float, ...], exact: int) -> tuple[Values, Values]:
    """(step, step): Σ U*·U and Σ U*·U / m, over the orders m above the exact ones."""
    last = exact + min(int(_TURNS / np.diff(lines).min()), _MOST_SUMMED)
    orders = np.arange(exact + 1, last + 1)
    spectra = pulse_spectra(np.array(lines), orders)
    # Further out a pulse is its two jumps, and those on different lines add nothing together.
    jumps = np.eye(len(lines) - 1) - np.roll(np.eye(len(lines) - 1), 1, axis=0)
    beyond = jumps.T @ jumps / (4 * np.pi**2 * (last + 0.5))
    adjoint = spectra.conj().T
    return adjoint @ spectra + beyond, (adjoint / orders) @ spectra + beyond / (2 * last + 1)


def _gauss_rule(plain: Values, over_k: Values, functions: Values | None) -> tuple[Reals, Values]:
    """The rising nodes, and the spectra (node, step) that give both sums."""
    if functions is not None:
        plain, over_k = ((functions.conj().T @ each @ functions).real for each in (plain, over_k))
    scale = np.sqrt(np.diag(plain).real)
    energies, directions = np.linalg.eigh(plain / np.outer(scale, scale))
    kept = energies > _LEAST_SHARE
    whitening = directions[:, kept] / np.outer(scale, np.sqrt(energies[kept]))
    inverse_nodes, modes = np.linalg.eigh(whitening.conj().T @ over_k @ whitening)
    spectra = (whitening @ modes).conj().T @ plain
    if functions is not None:
        spectra = spectra @ functions.conj().T
    return 1 / inverse_nodes[::-1], spectra[::-1]
