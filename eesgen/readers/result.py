"""One file of results from elsewhere, on eesgen's ports, impedances and reference planes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.curves import check_frequency_count
from eesgen.errors import BadInput, choose
from eesgen.options import Options, option
from eesgen.readers import result_table, touchstone
from eesgen.readers.header import Header
from eesgen.readers.names import angles_in, degrees_in, name_in, says_tm
from eesgen.readers.network import Network
from eesgen.readers.ports import (
    PORT_NAMES,
    PortOrder,
    move_planes,
    parse_planes,
    parse_ports,
    ports_of_modes,
    wave_impedances,
)
from eesgen.readers.text import MAX_BYTES, check_file, naming
from eesgen.records.setup import Setup
from eesgen.records.stack import Incidence

SUFFIXES = (*touchstone.SUFFIXES, *result_table.SUFFIXES)
IMPEDANCES = ("real", "nominal")

_SAME_IMPEDANCE = 0.01


class ResultOptions(Options):
    """What a file of results may not say of itself. Each overrides what it does say."""

    ports: tuple[str, ...] | None = option(
        parse_ports,
        "What the results' ports are, in their order; `other` leaves one out.",
        metavar="front-TE,back-TE",
    )
    impedance: str | None = option(
        lambda value, name: choose(name, value, IMPEDANCES),
        "Whether the results were renormalised to the impedance that they state, or only name it.",
        metavar="|".join(IMPEDANCES),
    )
    planes: tuple[float, float] | None = option(
        parse_planes,
        "How far the results' reference planes lie outside the stack: both, or front,back.",
        metavar="6mm[,-2mm]",
    )


@dataclass(frozen=True, eq=False)
class Result:
    """`s` and `magnitude` are (frequency, 4, 4) in eesgen's port order, and NaN where unknown.

    An entry that the file gives without its phase is in `magnitude` alone. `remarks` say what was
    done about a reference impedance other than the wave's.
    """

    path: Path
    frequency_hz: NDArray[np.float64]
    s: NDArray[np.complex128]
    magnitude: NDArray[np.float64]
    incidence: Incidence
    header: Header
    remarks: list[str]


def read_results(path: Path, options: ResultOptions, setup: Setup) -> list[Result]:
    """A result for each angle in the file. `setup` stands for what the file doesn't state."""
    check_file(path, MAX_BYTES)
    with naming(path):
        if path.suffix.lower() in touchstone.SUFFIXES:
            networks = [touchstone.read_touchstone(path)]
        elif path.suffix.lower() in result_table.SUFFIXES:
            networks = result_table.read_result_table(path)
        else:
            raise BadInput("Results are Touchstone files (.s2p, .s4p) or tables (.csv, .txt).")
        return [_result(path, network, options, setup) for network in networks]


def _result(path: Path, network: Network, options: ResultOptions, setup: Setup) -> Result:
    check_frequency_count(len(network.frequency_hz))
    header = _with_name(network.header, path.name)
    incidence = header.incidence_among(setup.incidences)
    if not header.states_angle:
        _refuse_other_angles(path.name, incidence)
    ground = (header.stack or setup.stack).ground
    order = _port_order(network, options, ground, says_tm(path.name))
    kept = [index for index, port in enumerate(order) if port is not None]
    ports = np.array([port for port in order if port is not None])
    wave_ohm = wave_impedances(incidence.theta_deg)[ports]
    converted, remarks = _at_wave_impedance(network, kept, wave_ohm, options.impedance)

    s = np.full((len(converted), 4, 4), complex(np.nan, np.nan))
    s[:, ports[:, None], ports] = np.where(network.has_phase[np.ix_(kept, kept)], converted, np.nan)
    magnitude = np.full(s.shape, np.nan)
    magnitude[:, ports[:, None], ports] = abs(converted)
    if np.isnan(magnitude).all():
        raise BadInput("It has no value for the ports that are kept. Check --ports.")
    front_m, back_m = options.planes or parse_planes(header.planes_m)
    s = move_planes(s, network.frequency_hz, incidence.theta_deg, (-front_m, -back_m))
    return Result(path, network.frequency_hz, s, magnitude, incidence, header, remarks)


def _with_name(header: Header, file_name: str) -> Header:
    """What the file's name says too, unless the two disagree."""
    angles = angles_in(file_name)
    named = Header(
        name_in(file_name), theta_deg=angles.get("theta_deg"), phi_deg=angles.get("phi_deg")
    )
    header = header.filled_from(named)
    if named.design not in (None, header.design):
        raise BadInput(f"Its header is for the design {header.design}. Rename the file.")
    incidence = Incidence(header.theta_deg or 0.0, header.phi_deg or 0.0)
    if not named.fits(incidence):
        raise BadInput(f"It is for {incidence}, and its name says otherwise. Rename the file.")
    return header


def _refuse_other_angles(file_name: str, incidence: Incidence) -> None:
    for angle in degrees_in(file_name):
        if angle not in (incidence.theta_deg, abs(incidence.phi_deg)):
            raise BadInput(
                f"Its name has {angle:g} deg, and it would be taken for {incidence}. Say what "
                f"that angle is, like 9_0x1a2b_theta{angle:g}_phi0.s2p."
            )


def _port_order(network: Network, options: ResultOptions, ground: bool, is_tm: bool) -> PortOrder:
    count = network.port_count
    order: PortOrder | None
    if options.ports is not None:
        order = [None if name == "other" else PORT_NAMES.index(name) for name in options.ports]
        # A table may leave out the last ports.
        order = order[:count] if network.reference_ohm is None and not network.modes else order
    elif network.own_ports is not None:
        order = network.own_ports
    elif network.modes is not None:
        order = ports_of_modes(network.modes, ground)
    else:
        # Four unnamed ports come in two common orders, and a guess would swap S21 for cross-talk.
        front = 2 * is_tm
        order = {1: [front], 2: [0, 2] if ground else [front, front + 1]}.get(count)
    known = [port for port in order or () if port is not None]
    if order is None or len(order) != count or not known or len(set(known)) < len(known):
        example = [PORT_NAMES[port] for port in (0, 2, 1, 3)] + ["other"] * count
        raise BadInput(
            f"Can't tell which is which of its {count} ports. "
            f"Name each once, in the file's order, like --ports {','.join(example[:count])}."
        )
    return order


def _at_wave_impedance(
    network: Network, kept: list[int], wave_ohm: NDArray[np.float64], given: str | None
) -> tuple[NDArray[np.complex128], list[str]]:
    """An analyser calibrated in free space says 50 ohm in name only; a solver really converts."""
    s = network.s[:, kept][:, :, kept]
    if network.reference_ohm is None:
        if given == "real":
            raise BadInput("It states no impedance to convert from. Export it as Touchstone.")
        return s, []
    stated_ohm = network.reference_ohm[:, kept]
    is_own = network.impedance == "nominal" and given != "real"
    if is_own or not stated_ohm.any() or np.allclose(stated_ohm, wave_ohm, rtol=_SAME_IMPEDANCE):
        return s, []
    stated = f"{stated_ohm[0, 0].real:g} ohm"
    impedance = given or network.impedance
    if impedance == "unknown":
        raise BadInput(
            f"It states {stated}, and not whether it was renormalised to that. If it was, add "
            "--impedance real; if not, --impedance nominal."
        )
    if impedance != "real":
        return s, [
            f"the reference is given as {stated}; the numbers are taken as they stand "
            "(--impedance real converts them)"
        ]
    is_whole = len(kept) == network.port_count and np.isfinite(s).all() and network.has_phase.all()
    if not is_whole or not np.all(stated_ohm.real > 0):
        raise BadInput(
            f"It is renormalised to {stated}, and that can't be undone with higher modes or with "
            "part of S. Export it not renormalised, or add --impedance nominal."
        )
    from skrf.network import renormalize_s

    converted = renormalize_s(s, stated_ohm, np.broadcast_to(wave_ohm, stated_ohm.shape))
    return converted, [f"renormalised to {stated}; converted back to the wave impedance"]
