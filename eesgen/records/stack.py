"""What surrounds the patterned sheet, and the direction from which it is lit."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from eesgen.errors import BadInput, check_range
from eesgen.records.materials import find_material
from eesgen.units import format_length, parse_length

MAX_LAYERS = 32
MAX_THETA_DEG = 89
_LAYER_EXAMPLES = "RO4003C:0.203mm or 3.55,0.0027:0.203mm"


@dataclass(frozen=True)
class Layer:
    """An isotropic, non-magnetic dielectric; ``material`` is its name, if it has one."""

    permittivity: float
    loss_tangent: float
    thickness_m: float
    material: str | None = None

    def __post_init__(self) -> None:
        check_range("A layer's relative permittivity", self.permittivity, 1, 1000)
        check_range("A layer's loss tangent", self.loss_tangent, 0, 10)
        check_range("A layer's thickness in metres", self.thickness_m, 1e-9, 1)

    @classmethod
    def parse(cls, spec: str) -> Self:
        """From ``MATERIAL:THICKNESS`` or ``EPS[,TAN_DELTA]:THICKNESS``."""
        medium, colon, thickness = str(spec).rpartition(":")
        if not colon:
            raise BadInput(
                f"The layer '{spec}' needs a material and a thickness, like {_LAYER_EXAMPLES}."
            )
        thickness_m = parse_length(thickness, "thickness")
        try:
            permittivity, *loss = map(float, medium.split(",", 1))
        except ValueError:
            found = find_material(medium)
            return cls(found.permittivity, found.loss_tangent, thickness_m, found.name)
        return cls(permittivity, loss[0] if loss else 0.0, thickness_m)

    def __str__(self) -> str:
        medium = self.material or f"{self.permittivity:g},{self.loss_tangent:g}"
        return f"{medium}:{format_length(self.thickness_m)}"


@dataclass(frozen=True)
class Stack:
    """Layers listed from the metal outwards, with air beyond them.

    The superstrate is on the lit (front) side. ``ground`` puts a perfect conductor behind the
    last layer of the substrate. ``sheet_resistance_ohm`` is the pattern's, per square.
    """

    substrate: tuple[Layer, ...] = ()
    superstrate: tuple[Layer, ...] = ()
    ground: bool = False
    sheet_resistance_ohm: float = 0.0

    def __post_init__(self) -> None:
        check_range("The number of layers", len(self.layers), 0, MAX_LAYERS)
        check_range("The sheet resistance in ohms per square", self.sheet_resistance_ohm, 0, 10**6)
        if self.ground and not self.substrate:
            raise BadInput(
                "A ground plane with no substrate would short the pattern. "
                "Add a spacer, like --substrate RO4003C:0.508mm or --substrate air:1mm."
            )

    @property
    def layers(self) -> tuple[Layer, ...]:
        """Every layer, from the front face to the back face."""
        return (*reversed(self.superstrate), *self.substrate)

    @property
    def highest_index(self) -> float:
        """The refractive index of the densest layer."""
        return math.sqrt(max((layer.permittivity for layer in self.layers), default=1))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values: the ``stack`` attribute of a batch."""
        return dict(json.loads(json.dumps(asdict(self))))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        try:
            substrate, superstrate = (
                tuple(
                    Layer(
                        layer["permittivity"],
                        layer["loss_tangent"],
                        layer["thickness_m"],
                        layer.get("material"),
                    )
                    for layer in stored[side]
                )
                for side in ("substrate", "superstrate")
            )
            return cls(
                substrate, superstrate, bool(stored["ground"]), stored["sheet_resistance_ohm"]
            )
        except (KeyError, TypeError) as error:
            raise BadInput(
                f"The stored stack is damaged ({error!r}). Make the batch again."
            ) from error

    def __str__(self) -> str:
        parts = [
            f"{side} {' + '.join(map(str, layers))}"
            for side, layers in (("superstrate", self.superstrate), ("substrate", self.substrate))
            if layers
        ] or ["free-standing"]
        if self.ground:
            parts.append("ground plane")
        if self.sheet_resistance_ohm:
            parts.append(f"{self.sheet_resistance_ohm:g} ohm/sq")
        return ", ".join(parts)


@dataclass(frozen=True)
class Incidence:
    """``theta_deg`` from the normal; the wave travels along ``phi_deg``, from +x towards +y."""

    theta_deg: float = 0.0
    phi_deg: float = 0.0

    def __post_init__(self) -> None:
        check_range("Theta, in degrees from the normal,", self.theta_deg, 0, MAX_THETA_DEG)
        check_range("Phi, in degrees,", self.phi_deg, -360, 360)

    @property
    def tilt(self) -> tuple[float, float]:
        """(kx, ky) / k0 of the incident wave, rounded so that cos 90° is exactly zero."""
        theta, phi = math.radians(self.theta_deg), math.radians(self.phi_deg)
        return round(math.sin(theta) * math.cos(phi), 14), round(
            math.sin(theta) * math.sin(phi), 14
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values: the ``incidence`` attribute of a batch."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        try:
            return cls(stored["theta_deg"], stored["phi_deg"])
        except (KeyError, TypeError) as error:
            raise BadInput(
                f"The stored incidence is damaged ({error!r}). Make the batch again."
            ) from error

    def __str__(self) -> str:
        if self.theta_deg == self.phi_deg == 0:
            return "normal incidence"
        return f"theta {self.theta_deg:g} deg, phi {self.phi_deg:g} deg"


NORMAL = Incidence()

# The shipped data and categories are computed on this stack and period.
REFERENCE_STACK = Stack(substrate=(Layer.parse("RO4003C:0.203mm"),))
REFERENCE_PERIOD_M = 4.5e-3
