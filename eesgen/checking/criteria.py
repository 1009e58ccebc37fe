"""From the options of `design` and `check`, and what a batch stores, to what "met" will mean."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.checking.variations import variations
from eesgen.errors import check_range
from eesgen.job import Job
from eesgen.options import number, option, signed_length
from eesgen.records.physics import Structure
from eesgen.records.process import PROCESSES, Manufacture, ManufactureOptions, Tolerances
from eesgen.records.setup import Setup
from eesgen.records.spec import Spec, SpecOptions
from eesgen.records.stack import MAX_THETA_DEG, NORMAL, PEC, Incidence, Stack
from eesgen.records.verdict import CheckedAngle, Criteria

USUAL_THETA_DEG = 10.0
THETA_STEP_DEG = 10
HIGHEST_PCB_HZ = 110e9
# By symmetry, these planes of incidence bound all others.
SQUARE_PLANES_DEG = (0.0, 45.0)

_SHOWN_BELOW, _SHOWN_ABOVE, _SHOWN_POINTS = 0.5, 1.2, 401
_LEAST_AROUND_BAND = 25


def _percent_option(of: str) -> float | None:
    help = f"Of {of}, either way; at most 50. [default: the process's]"
    return option(number, help, metavar="PERCENT")  # type: ignore[no-any-return]


class ToleranceOptions(ManufactureOptions):
    max_theta: float | None = option(
        number, "Meet the spec up to this angle, in TE and TM. [default: 10]", metavar="DEG"
    )
    etch_tolerance: float | None = option(
        signed_length, "Of each edge, either way. [default: the process's]", metavar="15um"
    )
    permittivity_tolerance: float | None = _percent_option("each layer")
    thickness_tolerance: float | None = _percent_option("each layer")
    resistance_tolerance: float | None = _percent_option("ink or a thin film")
    registration_tolerance: float | None = option(
        signed_length, "Of one sheet against the next. [default: the process's]", metavar="50um"
    )

    def tolerances(self, usual: Tolerances) -> Tolerances:
        given = {
            "permittivity": self.permittivity_tolerance,
            "thickness": self.thickness_tolerance,
            "resistance": self.resistance_tolerance,
            "etch_m": self.etch_tolerance,
            "registration_m": self.registration_tolerance,
        }
        return usual.replace(**{name: size for name, size in given.items() if size is not None})


class CriteriaOptions(ToleranceOptions, Structure, SpecOptions):
    def criteria(self, setup: Setup, stored: Criteria | None = None) -> Criteria:
        """`setup` is the batch's, before these options. What they leave out is as `stored`."""
        spec = Spec(self.requirements or (stored.requirements if stored else ()))
        earlier = stored.process if stored else None
        process = self.process or earlier or _usual_process(self.applied_to(setup).stack, spec)
        row = PROCESSES[process]
        manufacture, tolerances = Manufacture(row.min_feature_m), row.tolerances
        theta_deg = USUAL_THETA_DEG
        if stored and process == earlier:
            manufacture, tolerances = stored.manufacture, stored.tolerances
        elif stored:
            # A smallest feature that came with another process goes with it.
            own_m = 0.0 if earlier else stored.manufacture.min_feature_m
            manufacture = stored.manufacture.replace(min_feature_m=own_m or row.min_feature_m)
        if stored:
            theta_deg = stored.max_theta_deg if earlier else max(stored.max_theta_deg, theta_deg)
        theta_deg = theta_deg if self.max_theta is None else self.max_theta
        check_range("--max-theta, in degrees,", theta_deg, 0, MAX_THETA_DEG)
        checked_at = tuple(
            CheckedAngle(one.theta_deg, one.phi_deg, "fine" if one == NORMAL else "standard")
            for one in incidences(theta_deg, SQUARE_PLANES_DEG)
        )
        made = self.manufacture(manufacture), self.tolerances(tolerances)
        return Criteria(spec.requirements, theta_deg, checked_at, *made, process)

    def in_process(self, setup: Setup, criteria: Criteria, stored: Criteria | None = None) -> Self:
        """With the criteria's process named, where the metal is nobody's choice yet."""
        has_metal = all(sheet.metal != PEC for sheet in self.applied_to(setup).stack.sheets)
        is_chosen = has_metal or (stored and stored.process)
        return self if is_chosen else self.replace(process=criteria.process)

    def repeating(self, command: str, setup: Setup, criteria: Criteria) -> Job:
        """The job with every setting given, so that no default can change it."""
        stack, limits, tolerances = setup.stack, criteria.manufacture, criteria.tolerances
        bands = {
            name: [each for each in criteria.requirements if each.kind == declared.flags[0][2:]]
            for name, declared in SpecOptions.declared().items()
            if declared.flags
        }
        varied = {each.kind for each in variations(stack, tolerances)}
        spelt_out = self.replace(
            **bands,
            **self._with_metal(stack),
            spec=(),
            corners=setup.corners if setup.states("corners") else self.corners,
            process=criteria.process,
            max_theta=criteria.max_theta_deg,
            min_feature=limits.min_feature_m,
            max_fill=None if limits.max_fill == 1 else limits.max_fill,
            islands=limits.islands,
            corner_contacts=limits.corner_contacts,
            etch_tolerance=tolerances.etch_m,
            permittivity_tolerance=tolerances.permittivity,
            thickness_tolerance=tolerances.thickness,
            resistance_tolerance=tolerances.resistance
            if "resistance" in varied
            else self.resistance_tolerance,
            registration_tolerance=tolerances.registration_m if len(stack.sheets) > 1 else None,
        )
        return Job(command, spelt_out)

    def _with_metal(self, stack: Stack) -> dict[str, Any]:
        """The options that name each sheet's metal. The layers stay as given, ranges and all."""
        metals = {
            sheet.metal
            for number, sheet in enumerate(stack.sheets)
            if number not in stack.own_metal and not sheet.resistance_ohm
        }
        if self.stack is None and len(metals) < 2:
            return {"metal": metals.pop() if metals else self.metal}
        whole = Stack(items=stack.items, ground=stack.ground, own_metal=range(len(stack.sheets)))
        short = ("stack", "substrate", "superstrate", "ground", "metal", "sheet_resistance")
        return dict.fromkeys(short) | {"layers": whole}


def _usual_process(stack: Stack, spec: Spec) -> str:
    if any(sheet.resistance_ohm for sheet in stack.sheets):
        return "print"
    return "pcb" if spec.highest_hz <= HIGHEST_PCB_HZ else "thin-film"


def incidences(max_theta_deg: float, planes_deg: tuple[float, ...]) -> list[Incidence]:
    """The normal first, then even steps in each plane; the steepest come last."""
    steps = math.ceil(max_theta_deg / THETA_STEP_DEG)
    thetas = np.linspace(0, max_theta_deg, steps + 1)[1:].tolist()
    return [NORMAL, *(Incidence(theta, phi) for theta in thetas for phi in planes_deg)]


def shown_hz(spec: Spec) -> NDArray[np.float64]:
    """The sweep that is stored and drawn: the bands with their edges, and some way beyond."""
    lowest_hz, highest_hz = _SHOWN_BELOW * spec.lowest_hz, _SHOWN_ABOVE * spec.highest_hz
    step_hz = (highest_hz - lowest_hz) / (_SHOWN_POINTS - 1)
    sweeps = [np.linspace(lowest_hz, highest_hz, _SHOWN_POINTS)]
    for low_hz, high_hz in np.multiply(spec.edges_hz, (0.95, 1.05)):
        if high_hz - low_hz < _LEAST_AROUND_BAND * step_hz:
            sweeps.append(np.linspace(low_hz, high_hz, _LEAST_AROUND_BAND))
    # Whole hertz, so that an edge and a point of the sweep can't differ by rounding alone.
    return np.union1d(np.concatenate(sweeps).round(), spec.edges_hz)


def shown_setup(setup: Setup, criteria: Criteria) -> Setup:
    """Of the curves that go with a verdict: at the normal, and at the steepest angle."""
    theta_deg = criteria.max_theta_deg
    steepest = [Incidence(theta_deg, phi) for phi in SQUARE_PLANES_DEG if theta_deg]
    return setup.stating(
        stack=setup.stack.in_bands(criteria.spec.edges_hz),
        frequency_hz=shown_hz(criteria.spec),
        incidences=[NORMAL, *steepest],
        accuracy="standard" if steepest else "fine",
    )
