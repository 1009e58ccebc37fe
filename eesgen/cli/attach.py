"""`eesgen attach`."""

from eesgen.api.attach import attach
from eesgen.batches.batch import Batch
from eesgen.cli.command import Command, input_stem
from eesgen.errors import counted

HELP = """The physical options record how the results were made, where the batch doesn't say.

\b
Example:
  eesgen attach designs.h5 --results hfss/ --labels verdicts.csv -o week12.h5
"""

_LISTED = 10
_SET_ASIDE = {"simulated": "eesgen's own curves", "unverified": "The unverified labels"}


def _print_summary(batch: Batch) -> None:
    report = batch.report.attachment
    assert report is not None
    print(f"Wrote {counted(len(batch), 'design')} to {batch.path}.")
    for what, counts in (("results", report.results), ("labels", report.labels)):
        if counts:
            print(
                f"Attached {what} to {counts.matched:,} ({counts.replaced:,} replace earlier "
                f"ones); {counts.lacking:,} have none."
            )
            _print_list("Matched no design", counts.unmatched)
            _print_list("Could not be read", counts.unreadable or [])
            _print_list("Note", counts.remarks or [])
    if report.results:
        setup = batch.setup
        words = setup.in_words()
        stated = (words[name] for name in words if setup.states(name) and name != "accuracy")
        print(f"The results are for: {'; '.join(stated)}.")
    if report.class_changes is not None:
        print(f"With {batch.corners} corners, {report.class_changes:,} designs changed class.")
    for group in report.set_aside:
        print(f"{_SET_ASIDE[group]} are kept in /{group}.")


def _print_list(heading: str, items: list[str]) -> None:
    for item in items[:_LISTED]:
        print(f"  {heading}: {item}")
    if len(items) > _LISTED:
        print(f"  And {len(items) - _LISTED:,} more, listed in the file's attribute `attachment`.")


COMMAND = Command(
    attach, "Attaching", _print_summary, lambda given: f"{input_stem(given)}-attached.h5"
)
