"""What an export says of each design's verdict, which holds only for what was checked."""

import math
from dataclasses import dataclass
from functools import cache

from eesgen.batches.batch import Batch
from eesgen.errors import BadInput
from eesgen.exports.text import metals_in_words, one_line
from eesgen.records.process import PROCESSES, Tolerances
from eesgen.records.setup import Setup
from eesgen.records.verdict import Criteria, Status

# A verdict has its own bands and angles, whatever those of the exported curves.
BUILT = {"stack", "period_m", "corners"}


@dataclass(frozen=True)
class Standing:
    """`reason` is what a margin was measured against, or what voids it, in one line of ASCII."""

    status: Status
    margin_db: float = math.nan
    reason: str = ""

    def __str__(self) -> str:
        if self.status == Status.UNCHECKED:
            return "not checked against a spec"
        if self.status == Status.VOID:
            return f"VOID, since this is not what was checked ({self.reason})"
        return f"{self.status.word}, {self.margin}, for {self.reason}"

    @property
    def margin(self) -> str:
        return (
            "not solved" if math.isnan(self.margin_db) else f"worst margin {self.margin_db:+.2f} dB"
        )


def standings(stored: Batch, exported: Batch, process: str | None) -> list[Standing]:
    """For the same designs as stored and as they go out, made by `process` if one is named."""
    if stored.simulated is None or (verdict := stored.verdict) is None:
        return [Standing(Status.UNCHECKED)] * len(stored)
    criteria, count = verdict.criteria, len(stored)
    checked_by = (criteria.process or "ideal") if criteria else process
    other_process = (
        [(f"process {checked_by}", f"process {process}")]
        if process and process != checked_by
        else []
    )
    setups = stored.simulated.setups.each(count), exported.setups.each(count)
    found, changes = [], cache(_changes)
    for name, margin_db, checked, now in zip(
        stored.names, verdict.margin_db[:], *setups, strict=True
    ):
        margins = verdict.margins_of(name, checked)
        faults = margins.faults if margins else []
        status = Status.of(margin_db, faults)
        if status == Status.UNCHECKED:
            found.append(Standing(status))
        elif changed := changes(checked, now) + other_process:
            then, as_now = ("; ".join(side) for side in zip(*changed, strict=True))
            found.append(Standing(Status.VOID, reason=one_line(f"checked: {then}. Now: {as_now}")))
        else:
            sentences = (fault.removesuffix(".") for fault in faults)
            reason = one_line(". ".join([_in_words(criteria, checked), *sentences]))
            found.append(Standing(status, float(margin_db), reason))
    return found


def require_no_miss(found: list[Standing], names: list[str]) -> None:
    """Refuse designs that missed or whose verdict is void. Those with no verdict pass."""
    refused = [at for at, one in enumerate(found) if one.status in (Status.MISSED, Status.VOID)]
    if not refused:
        return
    first, name = found[refused[0]], names[refused[0]]
    others = f" (and {len(refused) - 1:,} more)" if len(refused) > 1 else ""
    if first.status == Status.VOID:
        raise BadInput(
            f"{name}{others} is not what was checked ({first.reason}). Leave those options out, "
            "run `eesgen check` with them, or add --anyway."
        )
    raise BadInput(
        f"{name}{others} missed its spec ({first.margin}). "
        "--select designs that met it, or add --anyway."
    )


def tolerances_to_order(stored: Batch, process: str | None) -> Tolerances:
    """Those that were checked, or else those of the process that is named."""
    criteria = stored.verdict.criteria if stored.verdict else None
    if criteria and criteria.process and process in (None, criteria.process):
        return criteria.tolerances
    return PROCESSES[process or "ideal"].tolerances


def _changes(checked: Setup, now: Setup) -> list[tuple[str, str]]:
    return [pair for name, pair in checked.differences(now).items() if name in BUILT]


def _in_words(criteria: Criteria | None, setup: Setup) -> str:
    if criteria is None:
        return "a spec that is not stored"
    spec = " ".join(map(str, criteria.requirements))
    made = f"process {criteria.process}" if criteria.process else "with no tolerances"
    metal = metals_in_words(setup.stack.sheets)
    return f"{spec}, in {metal}, {made}, {criteria.angles_in_words}"
