"""`eesgen simulate`."""

import numpy as np

from eesgen.api.simulate import simulate
from eesgen.batches.batch import Batch
from eesgen.batches.curves import Curves
from eesgen.cli.command import Command, input_stem
from eesgen.errors import counted
from eesgen.records.reports import Findings
from eesgen.records.setup import format_lattice
from eesgen.simulation.resonances import deepest_resonance
from eesgen.simulation.settling import staircases_in_words
from eesgen.units import format_frequency

HELP = """Settings stored in FILE are the defaults. A stack takes a FILE for each sheet.

\b
Examples:
  eesgen simulate designs.h5 --period 4.5mm --substrate RO4003C:0.203mm --freq 1-50GHz
  eesgen simulate front.dxf back.png --period 8mm --freq 2-18GHz \\
    --layer sheet --layer RO4003C:1.524mm --layer sheet
"""


def _print_summary(batch: Batch) -> None:
    curves = batch.simulated
    assert curves is not None and curves.findings is not None
    setup, findings = curves.setups.shared, curves.findings
    words = setup.in_words()
    lattices_m = np.unique(np.asarray(curves.setups.lattices_m), axis=0)[[0, -1]]
    periods = " to ".join(dict.fromkeys(map(format_lattice, lattices_m)))
    print(
        f"Wrote {counted(len(batch), f'simulated {batch.kind} design')} to {batch.path}: "
        f"{curves.ports} ports, {words['frequency_hz']}."
    )
    print(f"Period {periods}, {words['stack']}, {words['corners']}, {words['incidences']}.")
    if curves.setups.sizes is not None:
        print("That stack is the first design's; the others have their own thicknesses or ink.")
    # Those of a sample or a search were said then.
    for remark in batch.report.remarks if batch.report.seed is None else ():
        print(remark)
    if findings.staircases:
        print(*staircases_in_words(findings.staircases), sep="\n")
    if setup.stack.is_ideal and not setup.stack.own_metal:
        print("The metal is ideal, with no loss or thickness. For a board, add --process pcb.")
    if batch.attached:
        print("The attached results are kept in /attached, with their own settings.")
    if findings.class_changes is not None:
        print(f"The new corner rule changed the class of {findings.class_changes:,} of them.")
    _print_refinement(curves)
    _print_onsets(findings)
    _print_resonances(curves)


def _print_resonances(curves: Curves) -> None:
    if (found := deepest_resonance(curves)) is None:
        return
    print(
        f"{found.designs:,} design{' has' if found.designs == 1 else 's have'} narrow resonances "
        f"between the points, in /between_hz. The strongest is design {found.row}'s at "
        f"{format_frequency(found.frequency_hz)}: {found.level_db:.1f} dB, against "
        f"{found.beside_db:.1f} dB at the nearest point."
    )


def _print_refinement(curves: Curves) -> None:
    if curves.refinement_change is None:
        return
    change = np.nan_to_num(curves.refinement_change[:])
    print(
        f"Halving the mesh step moved S by at most {change.max():.4f} (design "
        f"{change.argmax()}), and the median design's by {np.median(change):.4f}."
    )
    if curves.refinement_shift is not None:
        shift = abs(np.nan_to_num(curves.refinement_shift[:]))
        print(
            f"As a shift of frequency, that is at most {shift.max():.2%} (design "
            f"{shift.argmax()}), and {np.median(shift):.2%} for the median design."
        )


def _print_onsets(findings: Findings) -> None:
    if findings.trapped_order_hz:
        print(
            f"From {format_frequency(findings.trapped_order_hz)} higher orders can be trapped in "
            f"{findings.trapped_in}: expect narrow resonances."
        )
    if findings.grating_lobe_hz:
        print(
            f"Grating lobes begin at {format_frequency(findings.grating_lobe_hz)}: above that, "
            "power also leaves in directions that S doesn't cover."
        )


COMMAND = Command(
    simulate, "Simulating", _print_summary, lambda given: f"{input_stem(given)}-simulated.h5"
)
