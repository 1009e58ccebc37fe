"""How a surface is made: what a process can draw, and how far it strays."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import field

from eesgen.errors import BadInput, check_range
from eesgen.options import Options, flag, number, option, signed_length
from eesgen.record import Record
from eesgen.records.stack import PEC, Metal


class Manufacture(Record, frozen=True, omit_defaults=True):
    """Limits on the corner-resolved geometry. The defaults allow everything."""

    # A default from a factory is always stored; a `min_fill` of 0, which 0.3 would refuse, is not.
    min_feature_m: float = field(default_factory=float)
    max_fill: float = field(default_factory=lambda: 1.0)
    islands: bool = field(default_factory=lambda: True)
    corner_contacts: bool = field(default_factory=lambda: True)
    min_fill: float = 0

    def __post_init__(self) -> None:
        check_range("--min-feature, in metres,", self.min_feature_m, 0, 100)
        check_range("--max-fill, a share of the area,", self.max_fill, 0.01, 1)
        check_range("--min-fill, a share of the area,", self.min_fill, 0, 1)
        if self.min_fill > self.max_fill:
            raise BadInput(
                f"--min-fill {self.min_fill:g} is over --max-fill {self.max_fill:g}. Swap them."
            )


class Tolerances(Record, frozen=True, omit_defaults=True):
    """Either way: in percent, but for the etch of each edge and the offset between two sheets."""

    permittivity: float
    thickness: float
    resistance: float = 0.0
    etch_m: float = 0.0
    registration_m: float = 0.0

    def __post_init__(self) -> None:
        for name in ("permittivity", "thickness", "resistance"):
            check_range(f"--{name}-tolerance, in percent,", getattr(self, name), 0, 50)
        check_range("--etch-tolerance, in metres,", self.etch_m, 0, 1)
        check_range("--registration-tolerance, in metres,", self.registration_m, 0, 1)


@dataclass(frozen=True)
class Process:
    """A row of defaults. A metal of None stands for the ink that the user gives."""

    metal: Metal | None
    min_feature_m: float
    tolerances: Tolerances


PROCESSES: Mapping[str, Process] = {
    "pcb": Process(Metal.parse("copper:18um"), 100e-6, Tolerances(2, 10, 10, 15e-6, 50e-6)),
    "print": Process(None, 150e-6, Tolerances(2, 5, 15, 25e-6, 100e-6)),
    "thin-film": Process(Metal.parse("gold:0.5um"), 3e-6, Tolerances(1, 2, 10, 0.5e-6, 2e-6)),
    "ideal": Process(PEC, 0.0, Tolerances(0, 0)),
}


class ManufactureOptions(Options):
    min_feature: float | None = option(
        signed_length, "The narrowest line or gap that can be made.", metavar="75um"
    )
    max_fill: float | None = option(
        number, "The most metal, from 0.01 to 1 of the area.", metavar="SHARE"
    )
    min_fill: float | None = option(
        number, "The least metal, as for a coating that must stay.", metavar="SHARE"
    )
    islands: bool = option(flag, "No loose metal, as for a stencil.", default=True)
    corner_contacts: bool = option(flag, "No pixels that touch only at a corner.", default=True)

    def manufacture(self, usual: Manufacture) -> Manufacture:
        return Manufacture(
            usual.min_feature_m if self.min_feature is None else self.min_feature,
            usual.max_fill if self.max_fill is None else self.max_fill,
            self.islands and usual.islands,
            self.corner_contacts and usual.corner_contacts,
            usual.min_fill if self.min_fill is None else self.min_fill or 0,
        )
