"""`eesgen sample`."""

from eesgen.api.sample import sample
from eesgen.batches.batch import Batch
from eesgen.cli.command import Command

HELP = """\b
Example:
  eesgen sample --size 9 --class HP -n 5000
"""


def _print_summary(batch: Batch) -> None:
    counts = batch.report.sampling
    assert counts is not None
    kind = " ".join(filter(None, [batch.kind, counts.cell_class, "designs"]))
    rejected = ", ".join(f"{count:,} {why}" for why, count in counts.rejected.items())
    print(f"Wrote {len(batch):,} distinct {kind} to {batch.path} (seed {batch.report.seed}).")
    print(f"Drew {counts.drawn:,}; rejected {rejected or 'none'}.")
    if counts.from_list:
        print(f"The draws stopped finding new designs: the list supplied {counts.from_list:,}.")
    if counts.exist is not None and counts.known is not None:
        print(
            f"Of all {counts.exist:,} {kind}: {counts.known:,} known, "
            f"{len(batch):,} delivered, {counts.exist - counts.known - len(batch):,} left."
        )
    if counts.whole_space:
        print("The generator was trained on the whole space, so novel means not known to you.")
    if batch.cells.categories:
        print("Each one's category is confirmed on the reference stack, at its period of 4.5mm.")
    if batch.asked_labels:
        print("The labels are unverified: they are what the generator was asked for.")
    for remark in batch.report.remarks:
        print(remark)


COMMAND = Command(sample, "Sampling", _print_summary, lambda given: "designs.h5")
