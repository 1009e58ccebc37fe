"""`eesgen design`."""

from eesgen.api.design import design
from eesgen.batches.batch import Batch
from eesgen.cli.command import Command
from eesgen.cli.verdicts import print_verdict

HELP = """Each kind of band may be repeated. Without --period, each design gets its own.

\b
Examples:
  eesgen design --stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB \\
      --substrate RO4003C:0.203mm --min-feature 75um
  eesgen design --absorb 6-16GHz:10dB --stretch \\
      --layer sheet:20-300ohm --layer PET:0.125mm --layer foam:3-5mm --layer ground
  eesgen design job.toml
"""


def _print_summary(batch: Batch) -> None:
    assert batch.verdict is not None and batch.verdict.outcome is not None
    outcome = batch.verdict.outcome
    print_verdict(batch)
    print(
        f"Wrote {batch.path}, {outcome.page}, {outcome.plot} and {outcome.job_file}\n"
        f"  (solves: {outcome.solves:,}, designs checked: {outcome.checked}, "
        f"seed: {batch.report.seed})."
    )


COMMAND = Command(design, "Designing", _print_summary, lambda given: "design.h5")
