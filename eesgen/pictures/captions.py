"""What a picture says of its designs and their setup, in words."""

import math
from collections.abc import Iterable

from eesgen.batches.batch import Batch
from eesgen.batches.curves import Verdict
from eesgen.batches.parts import Labels
from eesgen.cells.classes import CLASS_NAMES
from eesgen.records.setup import Setup, format_lattice
from eesgen.records.stack import Incidence
from eesgen.records.verdict import Status

_LONGEST_LABEL = 40


def captions(batch: Batch, rows: Iterable[int]) -> list[str]:
    """For each design: a line of its row and what is known of it, its code, and any verdict."""
    facts = [[f"#{row}" for row in rows], [CLASS_NAMES[index] for index in batch.classes]]
    if batch.cells.categories:
        facts.append(_texts(batch.cells.categories))
    if batch.labels:
        facts.append(_texts(batch.labels))
    elif batch.asked_labels:
        facts.append([text and f"{text} (unverified)" for text in _texts(batch.asked_labels)])
    setups = batch.setups.each(len(batch))
    facts.append([format_lattice(setup.lattice_m) if setup.period_m else "" for setup in setups])
    lines = [["  ".join(filter(None, known)) for known in zip(*facts, strict=True)], batch.names]
    if verdict := valid_verdict(batch):
        lines.append(_standings(batch, verdict))
    return ["\n".join(caption) for caption in zip(*lines, strict=True)]


def valid_verdict(batch: Batch) -> Verdict | None:
    """The batch's verdict, unless it is for another surface than the batch now describes."""
    if batch.simulated is None:
        return None
    conflicts = batch.simulated.setups.conflicts(batch.setups)
    return None if conflicts.keys() - {"incidences"} else batch.verdict


def faults_of(batch: Batch, verdict: Verdict) -> list[list[str]]:
    """The rules that each design breaks, or why it has no margins."""
    named = zip(batch.names, batch.setups.each(len(batch)), strict=True)
    found = (verdict.margins_of(name, own) for name, own in named)
    return [margins.faults if margins else [] for margins in found]


def _standings(batch: Batch, verdict: Verdict) -> list[str]:
    is_nominal = verdict.criteria is None or verdict.criteria.process is None
    kind = "nominal margin" if is_nominal else "margin"

    def standing(margin_db: float, faults: list[str]) -> str:
        word = Status.of(margin_db, faults).word
        if math.isnan(margin_db):
            return word + ", not solved" * bool(faults)
        return f"{word}{' (breaks a rule)' * bool(faults)}, {kind} {margin_db:+.2f} dB"

    return list(map(standing, verdict.margin_db[:].tolist(), faults_of(batch, verdict)))


def _texts(labels: Labels) -> list[str]:
    return [printable(text)[:_LONGEST_LABEL] for text in labels.texts()]


def printable(text: str) -> str:
    """Stored text could otherwise send control codes to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def surface_in_words(setup: Setup) -> str:
    """The stack, its metal and the corner rule."""
    if not setup.states("stack"):
        return "stack and metal not stated"
    metal = ", ideal metal" * setup.stack.is_ideal
    return printable(f"{setup.stack}{metal}, corners {setup.corners}")


def angle_in_words(incidence: Incidence) -> str:
    if incidence == Incidence():
        return "normal incidence"
    return f"θ {incidence.theta_deg:g}°, φ {incidence.phi_deg:g}°"
