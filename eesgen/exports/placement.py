"""Which design stands in each cell of a `--layout` panel: as a map names it, or by its phase."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eesgen.batches.batch import Batch
from eesgen.batches.selection import rows_named
from eesgen.errors import BadInput, check_range
from eesgen.exports.request import ExportRequest
from eesgen.exports.verdicts import BUILT
from eesgen.readers import layout_map
from eesgen.readers.layout_map import Entries
from eesgen.readers.names import NAME, name_in
from eesgen.records.polarisation import co_polar
from eesgen.records.quantities import LINEAR
from eesgen.records.setup import describe
from eesgen.units import format_frequency

BARE = -1
MAX_STATES = 10_000

# A set's phases in TE and TM are taken for the same up to this difference.
_SAME_DEG = 10
# A wave that is more than 10 dB down has a phase, but is not the one that a panel steers.
_WEAKEST = 10 ** (-10 / 20)

Reals = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Placement:
    """`grid` is (row, column) from the top left, and numbers the batch's `rows`, or is `BARE`."""

    rows: NDArray[np.intp]
    grid: NDArray[np.intp]
    remarks: list[str]

    @classmethod
    def of(cls, batch: Batch, request: ExportRequest) -> Self:
        assert request.layout is not None
        entries, remarks = layout_map.read_map(request.layout), list[str]()
        if request.phases_at is None:
            placed = _as_named(entries, batch)
        else:
            placed, remarks = _by_phase(entries, batch, request)
        rows = np.unique(placed[placed != BARE])
        return cls(rows, np.where(placed == BARE, BARE, np.searchsorted(rows, placed)), remarks)

    @property
    def counts(self) -> list[int]:
        """The cells of each design."""
        return list(np.bincount(self.grid[self.grid != BARE]).tolist())


def require_one_surface(batch: Batch, rows: NDArray[np.intp]) -> None:
    """`rows` are the numbers by which the user knows these designs."""
    setups = batch.setups.each(len(batch))
    for row, setup in zip(rows, setups, strict=True):
        if setup is not setups[0] and (differences := setups[0].differences(setup)):
            raise BadInput(
                f"A panel has one period and stack, but #{rows[0]} and #{row} differ: "
                f"{describe(differences)}. Take the designs of one set, as from `design --states` "
                "or with one --period."
            )


def _as_named(entries: Entries, batch: Batch) -> NDArray[np.intp]:
    names = {
        text: name_in(text) or "" for text in set(map(str, entries.flat)) if NAME.fullmatch(text)
    }
    held = rows_named(batch, names.values())

    def row_of(text: str) -> int:
        if text not in names:
            return layout_map.row_number(text, len(batch))
        if (rows := held.get(names[text])) is None:
            raise BadInput(f"{batch.title} has no design {text}. Check the name.")
        if len(set(map(id, batch.only_cells()[np.array(rows)].setups.each(len(rows))))) > 1:
            raise BadInput(f"{text} is there with several periods or stacks. Write its row number.")
        return rows[0]

    return layout_map.converted(entries, row_of, BARE)


def _by_phase(
    entries: Entries, batch: Batch, request: ExportRequest
) -> tuple[NDArray[np.intp], list[str]]:
    """Only differences of phase shape a beam, so all are shifted by what fits the set best."""
    assert request.phases_at is not None
    wanted = layout_map.converted(entries, layout_map.degrees, np.nan)
    is_filled = ~np.isnan(wanted)
    rows = request.selected_rows(len(batch))
    check_range("The number of designs to choose phases from", len(rows), 2, MAX_STATES)
    states, (frequency_hz, polarisation) = batch[rows], request.phases_at
    require_one_surface(states, rows)
    now = states.without_curves().with_physics(request).setups
    if changes := states.setups.differences(now).keys() & BUILT:
        raise BadInput(
            f"The stored phases don't hold for another {min(changes).removesuffix('_m')}. "
            "Leave those options out, or run `eesgen simulate` with them first."
        )
    phases = _phases_deg(states, rows, frequency_hz, polarisation)
    values, counts = np.unique(wanted[is_filled].round(1), return_counts=True)
    shifts = np.arange(-180, 180)
    costs = [_nearest(values + shift, phases)[1] ** 2 @ counts for shift in shifts]
    shift = int(shifts[np.lexsort((abs(shifts), np.round(np.divide(costs, counts.sum()), 3)))[0]])
    chosen, errors = _nearest(wanted[is_filled] + shift, phases)
    placed = np.full(entries.shape, BARE)
    placed[is_filled] = rows[chosen]
    wave = "reflected" if states.setups.shared.stack.ground else "transmitted"
    remark = (
        f"Each cell has the design whose {wave} phase at {format_frequency(frequency_hz)} is "
        f"nearest to the map's {shift:+} deg (delay is negative). The error is "
        f"{np.sqrt(np.mean(errors**2)):.1f} deg rms, and at most {errors.max():.1f} deg."
    )
    return placed, [remark]


def _phases_deg(
    states: Batch, rows: NDArray[np.intp], frequency_hz: float, polarisation: str | None
) -> Reals:
    """(design,): at the first stored angle, between the stored frequencies."""
    curves, sweep_hz = states.curves, states.setups.shared.sweep_hz
    bands_hz = states.setups.shared.bands_hz
    if curves is None or not any(band[0] <= frequency_hz <= band[-1] for band in bands_hz):
        raise BadInput(
            f"The designs have no curves at {format_frequency(frequency_hz)}. "
            "Run `eesgen simulate` there first."
        )
    rising, s = np.argsort(sweep_hz), curves.with_ports(states.s, 4)
    found = []
    for sense in [polarisation] if polarisation else LINEAR:
        co = co_polar(s, sense, states.setups.shared.stack.ground)[:, rising]
        waves = np.array([np.interp(frequency_hz, sweep_hz[rising], each) for each in co])
        if len(weak := np.flatnonzero(~(abs(waves) >= _WEAKEST))):
            raise BadInput(
                f"The {sense} wave of #{rows[weak[0]]} is over 10 dB down there, or unknown. "
                "--select the other designs, or name another polarisation, like 28GHz:TM."
            )
        found.append(waves)
    apart = found[0] / found[-1]
    if abs(np.angle(apart / apart[0], deg=True)).max() > _SAME_DEG:
        raise BadInput("The phases differ between TE and TM. Name one, like --phases-at 28GHz:TE.")
    return np.asarray(np.angle(found[0], deg=True), float)


def _nearest(wanted: Reals, phases: Reals) -> tuple[NDArray[np.intp], Reals]:
    """Around the circle: which of `phases`, and how far off it is."""
    order = np.argsort(phases % 360)
    above = np.searchsorted(phases[order] % 360, wanted % 360)
    either = order[np.array([above - 1, above]) % len(order)]
    errors = abs((phases[either] - wanted + 180) % 360 - 180)
    return np.choose(errors.argmin(axis=0), either), errors.min(axis=0)
