"""From the options of `design` and `check`, and what a batch stores, to what "met" will mean."""

import re
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eesgen.checking.variations import variations
from eesgen.errors import BadInput, check_range
from eesgen.job import Job
from eesgen.options import listed, number, option, signed_length, wrong_type
from eesgen.records.physics import Structure, angles
from eesgen.records.process import PROCESSES, Manufacture, ManufactureOptions, Tolerances
from eesgen.records.setup import Setup
from eesgen.records.spec import Spec, SpecOptions
from eesgen.records.stack import MAX_THETA_DEG, PEC, Incidence, Stack
from eesgen.records.verdict import CheckedAngle, Criteria

USUAL_THETA_DEG = 10.0
HIGHEST_PCB_HZ = 110e9

_SHOWN_BELOW, _SHOWN_ABOVE, _SHOWN_POINTS = 0.5, 1.2, 401
_LEAST_AROUND_BAND = 25
_MOST_PLANES = 24
_ANGLE = r"\s*(\d+\.?\d*|\.\d+)\s*(?:°|deg)?\s*"
_ANGLE_RANGE = re.compile(rf"{_ANGLE}(?:(?:-|\N{{EN DASH}}|to){_ANGLE})?")
_TOLERANCE_FIELDS = {
    "etch_tolerance": "etch_m",
    "permittivity_tolerance": "permittivity",
    "thickness_tolerance": "thickness",
    "resistance_tolerance": "resistance",
    "registration_tolerance": "registration_m",
}


def _theta_range(value: Any, name: str) -> str:
    """As it is typed, from `40-50`, one angle or a pair."""
    ends = listed(value)
    if isinstance(value, str):
        match = _ANGLE_RANGE.fullmatch(value)
        ends = list(filter(None, match.groups())) if match else []
    if not 0 < len(ends) <= 2:
        raise wrong_type("--theta of a spec", "one angle or a range, like 45 or 40-50", value)
    least, most = number(ends[0], name), number(ends[-1], name)
    for end in (least, most):
        check_range("--theta, in degrees,", end, 0, MAX_THETA_DEG)
    if least > most:
        raise BadInput(f"--theta {least:g}-{most:g} is reversed. Write {most:g}-{least:g}.")
    return f"{least:.12g}-{most:.12g}"


def _planes(value: Any, name: str) -> str:
    planes = [Incidence(0, phi).phi_deg for phi in angles(value, name)]
    check_range("The number of planes in --phi", len(planes), 1, _MOST_PLANES)
    return ",".join(f"{phi:.12g}" for phi in planes)


def _percent_option(of: str) -> float | None:
    help = f"Of {of}, either way; at most 50. [default: the process's]"
    return option(number, help, metavar="PERCENT")  # type: ignore[no-any-return]


class ToleranceOptions(ManufactureOptions):
    max_theta: float | None = option(
        number, "Meet the spec up to this angle. [default: 10]", metavar="DEG"
    )
    theta: str | None = option(
        _theta_range, "Or at these angles, if it is never lit from the normal.", metavar="40-50"
    )
    phi: str | None = option(
        _planes, "Only in these planes of incidence. [default: all]", metavar="0|0,90"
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
        given = {field: getattr(self, name) for name, field in _TOLERANCE_FIELDS.items()}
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
        least_deg, most_deg = self._thetas_deg(stored.min_theta_deg if stored else 0.0, theta_deg)
        planes_deg = angles(self.phi, "phi") if self.phi else stored.planes_deg if stored else ()
        criteria = Criteria(
            requirements=spec.requirements,
            max_theta_deg=most_deg,
            checked_at=(),
            manufacture=self.manufacture(manufacture),
            tolerances=self.tolerances(tolerances),
            process=process,
            min_theta_deg=least_deg or 0,
            planes_deg=planes_deg,
        )
        return checked_as(criteria, criteria.highest_symmetry(self.applied_to(setup).stack))

    def _thetas_deg(self, least_deg: float, most_deg: float) -> tuple[float, float]:
        """The given ones, or else these."""
        if self.theta is not None:
            least_deg, most_deg = map(float, self.theta.split("-"))
            if self.max_theta not in (None, most_deg):
                raise BadInput(
                    f"--theta {self.theta} and --max-theta {self.max_theta:g} disagree. Give one: "
                    "--max-theta for all angles from the normal, or --theta for a range."
                )
        elif self.max_theta is not None:
            check_range("--max-theta, in degrees,", self.max_theta, 0, MAX_THETA_DEG)
            return 0.0, self.max_theta
        return least_deg, most_deg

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
        sizes = {name: getattr(tolerances, field) for name, field in _TOLERANCE_FIELDS.items()}
        if all(each.kind != "resistance" for each in variations(stack, tolerances)):
            sizes["resistance_tolerance"] = self.resistance_tolerance
        if len(stack.sheets) == 1:
            sizes["registration_tolerance"] = None
        thetas_deg = criteria.min_theta_deg, criteria.max_theta_deg
        spelt_out = self.replace(
            **bands,
            **self._with_metal(stack),
            **sizes,
            spec=(),
            corners=setup.corners if setup.states("corners") else self.corners,
            process=criteria.process,
            max_theta=None if criteria.min_theta_deg else criteria.max_theta_deg,
            theta=thetas_deg if criteria.min_theta_deg else None,
            phi=criteria.planes_deg or None,
            min_fill=limits.min_fill or None,
            min_feature=limits.min_feature_m,
            max_fill=None if limits.max_fill == 1 else limits.max_fill,
            islands=limits.islands,
            corner_contacts=limits.corner_contacts,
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


def checked_as(criteria: Criteria, symmetry: str) -> Criteria:
    """With the record of the angles at which designs of this symmetry are checked."""
    return criteria.replace(
        checked_at=tuple(
            CheckedAngle(one.theta_deg, one.phi_deg, "standard" if one.theta_deg else "fine")
            for one in criteria.incidences(symmetry)
        )
    )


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


def shown_setup(setup: Setup, criteria: Criteria, symmetry: str = "square") -> Setup:
    """Of the curves that go with a verdict: at the least steep angle, and at the steepest.

    The planes are those of a quarter turn at most, which is all of them where there are mirrors.
    """
    theta_deg = criteria.max_theta_deg
    planes = criteria.planes_deg or [phi for phi in criteria.planes_for(symmetry) if 0 <= phi <= 90]
    steepest = [Incidence(theta_deg, phi) for phi in planes if theta_deg]
    return setup.stating(
        stack=setup.stack.in_bands(criteria.spec.edges_hz),
        frequency_hz=shown_hz(criteria.spec),
        incidences=list(dict.fromkeys([criteria.first_incidence, *steepest])),
        accuracy="standard" if steepest else "fine",
    )
