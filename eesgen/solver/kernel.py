"""The impedance over a band, as a few kernels with coefficients that depend on the frequency."""

import math
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from eesgen.records.setup import Setup
from eesgen.records.stack import Stack
from eesgen.solver.arrays import Indices, Mask, Reals, Values
from eesgen.solver.green import Aliases, GreensFunction, Pair, RadialTable
from eesgen.solver.layers import guided_index, has_films, wavenumber, without_loss
from eesgen.solver.losses import lossy_metals
from eesgen.solver.mesh import consecutive, joined
from eesgen.solver.meshing import close_groups
from eesgen.solver.metal import gaps_m, slab_impedances

# An order is smooth in frequency once kt is this many times that of any guided wave.
_SMOOTH_BEYOND = 2.0
# For a band from zero. At normal incidence the kernel is even in k₀, so each node counts twice.
_NODES_NORMAL, _NODES_OBLIQUE = 5, 7
# How closely those nodes interpolate the reactance. The loss is smaller, and needs fewer.
_INTERPOLATION_ERROR = 1e-5
# One kernel and one preconditioner serve frequencies within this ratio; less with a film.
_SPAN_RATIO, _SPAN_RATIO_WITH_FILMS = 100, 3
# An order that decays by more than so many nepers between two sheets doesn't couple them.
_NEGLIGIBLE_DECAY = 8.0
# On uneven steps, so many orders to each side of zero are always kept as they are.
_LEAST_EXACT = 6
# No alias, and no node of a Gauss rule, turns its phase by more than this in the finest step.
_FARTHEST_PHASE = 100.0

Orders = tuple[Values, Values]
"""Those of one sheet along x and y, each rising."""


class Samples(NamedTuple):
    """The parts of a band's kernel that depend on the frequency."""

    coefficients: Values
    """(term, frequency)."""
    near: Values
    """(near order, 2·sheet, 2·sheet, frequency)."""

    def take(self, frequencies: Indices | slice) -> "Samples":
        if isinstance(frequencies, slice):
            return Samples(self.coefficients[:, frequencies], self.near[..., frequencies])
        return Samples(self.coefficients.take(frequencies, -1), self.near.take(frequencies, -1))


class Link(NamedTuple):
    """The kernels (kernel, 2, 2, order) between two sheets, and its orders' places on each."""

    kernels: Values
    first: Indices | slice
    second: Indices | slice

    def times(self, spectra: Values) -> Values:
        """As `Kernel.times`, from the orders on the second sheet to those on the first."""
        return np.asarray(np.einsum("tabo,vbo->vtao", self.kernels, spectra[..., self.second]))

    @property
    def reverse(self) -> "Link":
        return Link(self.kernels, self.second, self.first)


class Kernel(NamedTuple):
    """Several kernels on the spectra of some sheets."""

    own: Values
    """(kernel, 2, 2, order): from each sheet to itself."""
    links: list[Link]

    def times(self, spectra: Values) -> Values:
        """(vector, component, order) -> (vector, kernel, component, order)."""
        fields: Values = np.einsum("tabo,vbo->vtao", self.own, spectra)
        for link in self.links:
            fields[..., link.first] += link.times(spectra)
            fields[..., link.second] += link.reverse.times(spectra)
        return fields

    def sums_times(self, coefficients: Values, spectra: Values) -> Values:
        """At each frequency, sums of the kernels act on spectra, and their parts are added.

        (frequency, part, kernel) and (frequency, vector, part, component, order)
        -> (frequency, vector, component, order).
        """
        rows = coefficients.reshape(-1, len(self.own))

        def product(kernels: Values, sources: Values) -> Values:
            sums = rows @ kernels.reshape(len(kernels), -1)
            sums = sums.reshape(*coefficients.shape[:2], *kernels.shape[1:])
            return np.asarray(np.einsum("fpabo,fvpbo->fvao", sums, sources))

        fields = product(self.own, spectra)
        for kernels, first, second in self.links:
            fields[..., first] += product(kernels, spectra[..., second])
            fields[..., second] += product(kernels, spectra[..., first])
        return fields


class GroupTerms(NamedTuple):
    inner: Kernel
    outer: list[tuple[int, Link]]
    """Each other group that it is linked to. It is itself the link's second."""
    near_entries: Indices
    """As `BandKernel.near_entries`, in the group's own spectrum."""


class BandKernel:
    """Z(f) = Σ coefficients[f, t]·terms[t], plus `near[f]` on the orders near cut-off (eq. 10).

    It interpolates k₀·Z of the far orders between a few frequencies. If it `is_halved`, it has
    only the orders with n ≤ m, which serve currents that are even or odd under x ↔ y.
    """

    def __init__(
        self, green: GreensFunction, orders: Sequence[Orders], k0: Reals, is_halved: bool = False
    ) -> None:
        stack, self._green = green.stack, green
        near_k = near_wavenumber(stack, green.tilt, k0.max(), green.mesh.in_apertures)

        def is_kept(m: Values, n: Values) -> Mask:
            return np.asarray((n[:, None] <= m) | (not is_halved))

        m, n = orders[0]
        radius = np.hypot(*green.wavenumbers(m, n[:, None]))
        is_near = (radius <= near_k) & is_kept(m, n)
        rows, columns = np.argwhere(is_near)[np.argsort(radius[is_near], kind="stable")].T
        self._near_orders = m[columns], n[rows]
        ranks = [is_kept(m, n).cumsum().reshape(len(n), len(m)) - 1 for m, n in orders]
        self._spans = spans = consecutive([each[-1, -1] + 1 for each in ranks])

        def places(sheet: int, m: Values, n: Values) -> Indices:
            along_x, along_y = orders[sheet]
            rank = ranks[sheet][along_y.searchsorted(n), along_x.searchsorted(m)]
            return np.asarray(spans[sheet].start + rank)

        self._near_places = np.stack([places(i, *self._near_orders) for i in range(len(orders))], 1)
        self.near_entries = self._entries(range(len(orders)))
        """(near order, 2·sheet): where their (x, y) are in a flattened spectrum. The incident order
        comes first."""

        self._is_even_in_k0 = not any(green.tilt) and not has_films(stack)
        self._nodes = _all_nodes(stack, k0, self._is_even_in_k0)
        nodes = np.concatenate([*self._nodes.values()])
        parts = np.repeat([*self._nodes], [*map(len, self._nodes.values())])
        pairs = _coupled_pairs(green, orders, near_k)
        self._metals = lossy_metals(green, k0)
        by_pair = _far_terms(green, pairs, near_k, 1j * nodes, parts)
        for metal in self._metals:
            more = metal.terms(pairs)
            by_pair = [np.concatenate(both) for both in zip(by_pair, more, strict=True)]
        flat = [terms.reshape(len(terms), 2, 2, -1) for terms in by_pair]
        if is_halved:
            kept = (np.flatnonzero(is_kept(pair.m, pair.n)) for pair in pairs)
            flat = [terms.take(these, axis=-1) for terms, these in zip(flat, kept, strict=True)]

        def window(sheet: int, pair: Pair) -> Indices | slice:
            found = places(sheet, pair.m, pair.n[:, None])[is_kept(pair.m, pair.n)]
            return spans[sheet] if len(found) == spans[sheet].stop - spans[sheet].start else found

        links = [
            Link(terms, window(pair.first, pair), window(pair.second, pair))
            for pair, terms in zip(pairs, flat, strict=True)
            if pair.first != pair.second
        ]
        self._linked = [(pair.first, pair.second) for pair in pairs[len(orders) :]]
        self.terms = Kernel(joined(flat[: len(orders)]), links)
        self.samples = self.sample(k0)

    def terms_by_group(self, groups: Sequence[range]) -> list[GroupTerms]:
        """For currents that lie on one run of sheets each, and have spectra of that run alone."""
        if len(groups) == 1:
            return [GroupTerms(self.terms, [], self.near_entries)]
        spans = [slice(self._spans[g[0]].start, self._spans[g[-1]].stop) for g in groups]
        found = [
            GroupTerms(Kernel(self.terms.own[..., span], []), [], self._entries(group))
            for span, group in zip(spans, groups, strict=True)
        ]
        group_of = [number for number, group in enumerate(groups) for _ in group]
        for sheets, (kernels, *places) in zip(self._linked, self.terms.links, strict=True):
            first, second = (group_of[sheet] for sheet in sheets)
            starts = spans[first].start, spans[second].start
            link = Link(kernels, *map(_counted_from, places, starts))
            if first == second:
                found[first].inner.links.append(link)
            else:
                found[second].outer.append((first, link))
                found[first].outer.append((second, link.reverse))
        return found

    def sample(self, k0: Reals) -> Samples:
        """At any frequencies within the band."""
        interpolated = [
            part * _lagrange(nodes, k0, self._is_even_in_k0) * nodes / k0[:, None]
            for part, nodes in self._nodes.items()
        ]
        metal = [column for each in self._metals for column in each.coefficients(k0)]
        near = np.moveaxis(self._green.principal(k0, *self._near_orders), 0, -1)
        return Samples(np.column_stack(interpolated + metal).T.copy(), near.copy())

    def _entries(self, sheets: range) -> Indices:
        start, stop = self._spans[sheets[0]].start, self._spans[sheets[-1]].stop
        along_x = self._near_places[:, sheets] - start
        return np.stack([along_x, along_x + stop - start], axis=-1).reshape(len(along_x), -1)


def spans_of(rising_hz: Reals, stack: Stack) -> list[Reals]:
    """The parts of a band that need a kernel each, from the lowest."""
    ratio = _SPAN_RATIO_WITH_FILMS if has_films(stack) else _SPAN_RATIO
    span_of = np.floor(np.log(rising_hz[-1] / rising_hz) / np.log(ratio))
    return np.split(rising_hz, np.flatnonzero(np.diff(span_of)) + 1)


def near_wavenumber(
    stack: Stack, tilt: tuple[float, float], top_k0: float, in_apertures: bool = False
) -> float:
    """Orders within this distance of (0, 0) are evaluated at every frequency (eq. 11)."""
    index = guided_index(stack, top_k0, in_apertures)
    return float(_SMOOTH_BEYOND * top_k0 * (index + math.hypot(*tilt)))


def exact_orders(setup: Setup, in_apertures: bool) -> list[int]:
    """Along (x, y) of an uneven mesh, the highest order that must be kept as it is: all those near
    cut-off, and all that couple sheets with grids of their own."""
    stack, top_k0 = setup.stack, wavenumber(setup.sweep_hz).max()
    apart_m = [gaps_m(stack)[group.start - 1] for group in close_groups(stack, setup.lattice_m)[1:]]
    near_k = near_wavenumber(stack, setup.incidence.tilt, top_k0, in_apertures)
    reach = max(2 * near_k, _NEGLIGIBLE_DECAY / min(apart_m, default=math.inf))
    return [max(math.ceil(reach * each / (2 * np.pi)), _LEAST_EXACT) for each in setup.lattice_m]


class PositiveKernels:
    """At the imaginary frequency s = κ and normal incidence, where Z is positive definite."""

    def __init__(self, green: GreensFunction, kappa: float, least_step_m: float) -> None:
        self._green, self._s, self._stack = green, np.array([kappa]), without_loss(green.stack)
        lowest, highest = 2 * np.pi / max(green.lattice_m), _FARTHEST_PHASE / least_step_m
        self._table = RadialTable(lowest**2, highest**2, green.mesh.is_even)
        kt = np.append(0, self._table.kt)
        responses = green.responses(self._stack, self._s, kt**2, kt == 0)
        self._incident, self._far = responses[0, ..., 0], responses[..., 1:]

    def of(self, sheets: range, orders: Orders) -> dict[tuple[int, int], Reals]:
        """For each pair among these sheets, which share a grid, counted from the first of them."""
        green, (m, n), kernels = self._green, orders, {}
        is_incident = green.within(Pair(0, 0, m, n), 0)
        aliases = green.aliases(m, n, 0, is_incident)
        for first, second in combinations_with_replacement(sheets, 2):
            tabulated = self._table.tabulated(self._far[:, first, second])
            factors = green.factors(first, second, m, n[:, None])[:, None, :, None]
            kernel = aliases.fold(self._table.look_up(tabulated, aliases) * factors)
            kernel[..., is_incident] += self._incident[first, second] * np.eye(2)[..., None]
            on_metal = slab_impedances(self._stack.sheets[first], self._s).total[0]
            if on_metal and first == second and not green.mesh.in_apertures:
                kernel += on_metal * green.overlap(first, m, n)
            kernels[first - sheets.start, second - sheets.start] = kernel
        return kernels


def _counted_from(places: Indices | slice, start: int) -> Indices | slice:
    if isinstance(places, slice):
        return slice(places.start - start, places.stop - start)
    return places - start


def _coupled_pairs(green: GreensFunction, orders: Sequence[Orders], near_k: float) -> list[Pair]:
    """Each sheet with itself, and then the sheets that any far order couples."""
    pairs = [Pair(sheet, sheet, *own) for sheet, own in enumerate(orders)]
    for first, second in combinations(range(len(orders)), 2):
        reach = _NEGLIGIBLE_DECAY / sum(gaps_m(green.stack)[first:second])
        shared = map(np.intersect1d, orders[first], orders[second])
        m, n = (
            each[abs(each) <= reach * period_m / (2 * np.pi)]
            for each, period_m in zip(shared, green.lattice_m, strict=True)
        )
        is_screened = green.mesh.in_apertures and second > first + 1
        if not is_screened and not green.within(pair := Pair(first, second, m, n), near_k).all():
            pairs.append(pair)
    return pairs


def _far_terms(
    green: GreensFunction, pairs: list[Pair], near_k: float, s: Values, parts: Values
) -> list[Reals]:
    """For each pair and each of `s`, the kernel's real part where `parts` is 1 and its imaginary
    part where that is j."""
    shifts, shift_of = np.unique(s.imag * any(green.tilt), return_inverse=True)
    by_orders: dict[tuple[bytes, bytes], list[Aliases]] = {}
    for pair in pairs:
        if (key := (pair.m.tobytes(), pair.n.tobytes())) not in by_orders:
            is_near = green.within(pair, near_k)
            by_orders[key] = [green.aliases(pair.m, pair.n, shift, is_near) for shift in shifts]
    table = RadialTable.covering([each for aliases in by_orders.values() for each in aliases])
    responses = green.responses(green.stack, s[:, None], table.kt**2, np.zeros(1))
    responses = (responses / parts[:, None]).real
    found = []
    for first, second, m, n in pairs:
        factors = green.factors(first, second, m, n[:, None])[:, None, None, :, None]
        tabulated = table.tabulated(responses[:, first, second])
        terms = np.empty((len(s), 2, 2, len(n), len(m)))
        for shift, aliases in enumerate(by_orders[m.tobytes(), n.tobytes()]):
            impedances = table.look_up(tabulated[:, shift_of == shift], aliases)
            impedances *= factors
            terms[shift_of == shift] = aliases.fold(impedances)
        found.append(terms)
    return found


def _all_nodes(stack: Stack, k0: Reals, is_even: bool) -> dict[complex, Reals]:
    """The k₀ to interpolate between, for the reactance (j) and for the loss (1)."""
    if has_films(stack):
        nodes = _nodes(k0, is_even, 1.0, from_zero=True)
        return {1j: nodes, 1: nodes}
    by_part: dict[complex, Reals] = {1j: _nodes(k0, is_even, 1.0)}
    if loss_tangent := max((layer.loss_tangent for layer in stack.layers), default=0):
        share = 1 - math.log(loss_tangent) / math.log(_INTERPOLATION_ERROR)
        by_part[1] = _nodes(k0, is_even, min(share, 1.0))
    return by_part


def _nodes(k0: Reals, is_even: bool, share: float, from_zero: bool = False) -> Reals:
    """For this share of the full number of correct digits.

    A film gives the kernel singularities at imaginary k₀, as close as they like to zero.
    """
    if np.ptp(k0) < 1e-9 * k0.max():
        return k0[:1]
    count, power = (_NODES_NORMAL, 2) if is_even else (_NODES_OBLIQUE, 1)
    points = k0**power
    # Each node divides the error by the size of the ellipse through the nearest singularity, which
    # is larger around a narrower band.
    lowest = np.array([0, points.min() / points.max()])
    widest, this = np.arccosh((2 * _SMOOTH_BEYOND**power - 1 - lowest) / (1 - lowest))
    if from_zero:
        this = np.arccosh((1 + lowest[1]) / (1 - lowest[1]))
    count = max(math.ceil(share * count * widest / this), 2 if is_even else 3)
    # A node on the lowest frequency keeps loops of current, whose impedance is tiny there, exact.
    nodes = points.min() + np.ptp(points) * (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    return np.asarray(nodes ** (1 / power))


def _lagrange(nodes: Reals, k0: Reals, is_even: bool) -> Reals:
    """(frequency, node): the weights of a polynomial in k₀, or in k₀² if the kernel is even."""
    nodes, points = (values**2 if is_even else values for values in (nodes, k0))
    is_other = ~np.eye(len(nodes), dtype=bool)
    spans = np.where(is_other, nodes[:, None] - nodes, 1)
    return np.asarray(np.prod((points[:, None, None] - nodes) / spans, axis=2, where=is_other))
