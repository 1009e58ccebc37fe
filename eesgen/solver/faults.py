"""Why one design can't be solved where others can: its etch, its metal, or its finest line."""

from collections.abc import Sequence

import numpy as np

from eesgen.cells.raster import Design, Raster
from eesgen.records.setup import Setup
from eesgen.records.stack import Sheet
from eesgen.solver.arrays import Mask, Values
from eesgen.solver.grading import features_of
from eesgen.solver.limits import check_band, check_metal, plain_geometry
from eesgen.solver.meshing import (
    MAX_STEPS,
    is_picture,
)
from eesgen.solver.raster import (
    has_line_within,
)
from eesgen.units import format_length

# The metal's thickness: over the narrowest line or gap, and over the period.
MAX_ASPECT, MAX_PERIOD_SHARE = 1.0, 0.05
# Of the narrowest line or gap, from both sides together.
MAX_ETCHED_SHARE = 0.75
# Of the longer period: the narrowest line or gap of a drawing.
MIN_WIDTH = 1e-3


def design_faults(designs: Sequence[Design], setup: Setup) -> list[str | None]:
    """For each design, why its etch, its metal's thickness or its finest line can't be solved, with
    the cure. A setting that no design could be solved with is refused."""
    check_band(setup)
    if (geometry := plain_geometry(designs, setup)) is not None:
        return plain_faults(geometry, setup)
    check_metal(setup)

    def first_fault(design: Design) -> str | None:
        for number, (raster, sheet) in enumerate(zip(design, setup.stack.sheets, strict=True), 1):
            if fault := _raster_fault(raster, sheet, setup):
                return f"Sheet {number}: {fault}" if len(design) > 1 else fault
        return None

    return list(map(first_fault, designs))


def plain_faults(geometry: Values, setup: Setup) -> list[str | None]:
    """As `design_faults`, for one even sheet (design, row, column)."""
    check_metal(setup)
    return _even_faults(np.asarray(geometry, bool), setup.stack.sheet, setup)


def _even_faults(metal: Mask, sheet: Sheet, setup: Setup) -> list[str | None]:
    if fault := _period_fault(sheet, setup):
        return [fault] * len(metal)
    step_m = np.divide(setup.lattice_m, metal.shape[:0:-1]).min()
    faults: list[str | None] = [None] * len(metal)
    for is_metal, width_m, fault in _least_widths(sheet, "a longer period or fewer pixels"):
        too_narrow = has_line_within(metal if is_metal else ~metal, int(width_m / step_m - 1e-9))
        for design in np.flatnonzero(too_narrow):
            faults[design] = fault
    return faults


def _raster_fault(raster: Raster, sheet: Sheet, setup: Setup) -> str | None:
    if raster.is_even and not is_picture(raster, setup):
        return _even_faults(raster.metal[None] != 0, sheet, setup)[0]
    if fault := _period_fault(sheet, setup):
        return fault
    raster = raster.merged()
    if (lines := max(raster.metal.shape)) > MAX_STEPS:
        return (
            f"Too large: this drawing has edges on {lines:,} lines along one axis, and the limit "
            f"is {MAX_STEPS:,}. Draw fewer details, or one element in a shorter period."
        )
    features = features_of(raster, setup.lattice_m)
    if features.straight_m < (least_m := MIN_WIDTH * max(setup.lattice_m)) * (1 - 1e-3):
        found = format_length(features.straight_m, digits=2)
        return (
            f"This drawing has a line or gap of {found}, and the least on this period is "
            f"{format_length(least_m)}. Widen it, or close it."
        )
    for is_metal, width_m, fault in _least_widths(sheet, "or draw it wider")[::-1]:
        if (features.line_m if is_metal else features.gap_m) < width_m * (1 - 1e-6):
            return fault
    return None


def _period_fault(sheet: Sheet, setup: Setup) -> str | None:
    if sheet.metal.thickness_m <= MAX_PERIOD_SHARE * min(setup.lattice_m):
        return None
    return (
        f"Metal of {format_length(sheet.metal.thickness_m)} is too thick for the model, which "
        f"holds to {MAX_PERIOD_SHARE:.0%} of the period. Use thinner metal or a longer period."
    )


def _least_widths(sheet: Sheet, other_cures: str) -> list[tuple[bool, float, str]]:
    """What lines (True) and gaps must not be narrower than, and why. The gravest comes last."""
    thickness_m, lost_m = sheet.metal.thickness_m, 2 * abs(sheet.etch_m)
    widths = [
        (
            is_metal,
            thickness_m / MAX_ASPECT,
            f"Metal of {format_length(thickness_m)} is too thick for the model: this design has "
            f"a {name} narrower than {format_length(thickness_m / MAX_ASPECT)}. "
            f"Use thinner metal, {other_cures}.",
        )
        for is_metal, name in ((True, "line"), (False, "gap"))
        if thickness_m
    ]
    if not lost_m:
        return widths
    is_metal, name, verb = (True, "line", "cuts") if sheet.etch_m > 0 else (False, "gap", "closes")
    etch = f"An etch of {'-' if sheet.etch_m < 0 else ''}{format_length(abs(sheet.etch_m))}"
    cure = f"Use less etch, {other_cures}."
    past_the_model = (
        f"{etch} takes over {MAX_ETCHED_SHARE:.0%} of this design's narrowest {name}, "
        f"which is past what the model holds. {cure}"
    )
    return [
        *widths,
        (is_metal, lost_m / MAX_ETCHED_SHARE, past_the_model),
        (is_metal, lost_m * (1 + 2e-6), f"{etch} {verb} a {name} of this design. {cure}"),
    ]
