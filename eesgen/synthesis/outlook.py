"""After a miss: whether the stack is to blame, by a physical bound or by the ideal circuit."""

from dataclasses import replace

import numpy as np

from eesgen.checking.bounds import broken_bounds
from eesgen.records.quantities import LINEAR
from eesgen.records.ranges import Choice
from eesgen.records.stack import MAX_LAYERS, MAX_SHEETS, Layer, Stack
from eesgen.solver.layers import SPEED_OF_LIGHT_M_S
from eesgen.solver.solve import numerics
from eesgen.synthesis.brief import Brief
from eesgen.synthesis.ideal import STEP, fit_targets
from eesgen.synthesis.scorer import Scorer
from eesgen.units import format_length

_STARTS = 12


def bounds_broken(brief: Brief) -> list[str]:
    """Even by the thickest stack of the ranges."""
    stack, thickest_m = brief.setup.stack, [each.most for each in brief.choices.thicknesses_m]
    if brief.choices.are_open and not stack.ground:
        # The bounds on one sheet hold for one stack, and not for a range of them.
        return []
    return broken_bounds(stack.sized(thickest_m, stack.sizes[1]), brief.criteria)


def outlook(brief: Brief, best_db: float) -> list[str]:
    """Where no bound is broken. `best_db` is the best least margin with no tolerances."""
    if best_db >= 0 or brief.spec.states > 1:
        return []
    if brief.symmetry == "square" and any(
        each.polarisation in LINEAR for each in brief.spec.requirements
    ):
        return ["Only the angle tells TE from TM on a square cell. Try --symmetry mirrors."]
    if _ideal_circuit(brief)[0]:
        more = "a larger --budget" if brief.stretch else "--stretch, or a larger --budget"
        return [f"Lumped ideal sheets meet the spec on this stack, so {more} may too."]
    missed = "Even lumped ideal sheets, of two resonances each, were not found to meet it"
    if brief.sheets < MAX_SHEETS and len(brief.setup.stack.layers) < MAX_LAYERS:
        is_met, thicknesses_m = _ideal_circuit(_with_another_sheet(brief))
        if is_met:
            ahead = format_length(thicknesses_m[0], digits=2)
            return [f"{missed}. Another sheet may be needed: with one {ahead} ahead, they do."]
    return [f"{missed}, nor with one sheet more. Ease the spec, or try other layers."]


def _ideal_circuit(brief: Brief) -> tuple[bool, tuple[float, ...]]:
    """Whether one is found that meets the spec at nominal values, and its thicknesses."""
    scorer = Scorer(brief, brief.first_plane, STEP / 2, brief.spec.requirements)
    random = np.random.default_rng(0)
    free = tuple(Choice(each.least, each.most) for each in brief.choices.thicknesses_m)
    with numerics():
        for _ in range(_STARTS):
            if (found := fit_targets(brief, scorer, free, random)).score >= 0:
                break
    return found.score >= 0, found.thicknesses_m


def _with_another_sheet(brief: Brief) -> Brief:
    """One like the first, up to a third of a wavelength ahead of the stack."""
    stack, choices, spec = brief.setup.stack, brief.choices, brief.spec
    gap = Choice(SPEED_OF_LIGHT_M_S / spec.highest_hz / 30, SPEED_OF_LIGHT_M_S / spec.lowest_hz / 3)
    items = stack.sheets[0], Layer(1.0, 0.0, gap.least), *stack.items
    return replace(
        brief,
        setup=replace(brief.setup, stack=Stack(items=items, ground=stack.ground)),
        choices=replace(
            choices,
            thicknesses_m=(gap, *choices.thicknesses_m),
            resistances_ohm=(choices.resistances_ohm[0], *choices.resistances_ohm),
        ),
    )
