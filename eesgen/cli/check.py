"""`eesgen check`."""

from eesgen.api.check import check
from eesgen.batches.batch import Batch
from eesgen.cli.command import Command, input_stem
from eesgen.cli.verdicts import print_verdict

HELP = """The spec, the stack and the process stored in FILE are the defaults.

\b
Examples:
  eesgen check design.h5 --max-theta 30
  eesgen check cell.csv --period 5mm --substrate RO4003C:0.203mm --stop 28GHz:15dB
  eesgen check patch.dxf --period 10mm --substrate FR4:1.6mm --ground --phase 5.8GHz:0+-90deg
"""


def _print_summary(batch: Batch) -> None:
    assert batch.verdict is not None and batch.verdict.outcome is not None
    print_verdict(batch)
    outcome = batch.verdict.outcome
    print(f"Wrote {batch.path}, the job {outcome.job_file} and the report {outcome.page}.")


COMMAND = Command(
    check, "Checking", _print_summary, lambda given: f"{input_stem(given)}-checked.h5"
)
