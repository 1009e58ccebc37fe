"""What `design` and `check` both deliver: the batch with its verdict, report, plot and job."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from eesgen.batches.batch import Batch, check_batch_name
from eesgen.errors import BadInput
from eesgen.files import atomic_file, check_output, free_name, spare_inputs
from eesgen.job import Job, JobOptions
from eesgen.options import BatchOutput, Option, flag, option, path
from eesgen.simulation.workers import Runner


class VerdictOutput(BatchOutput, JobOptions):
    report: Path | None = option(
        path,
        "Where to write the report. [default: beside the output]",
        metavar="FILE.html",
        store=None,
    )
    full_report: bool = option(
        flag, "Add the yield and the maps for several sheets too.", default=False
    )

    @classmethod
    def passed_over(cls) -> Mapping[str, Option]:
        """`check` takes the job of a search."""
        from eesgen.api.design import DesignRequest

        return DesignRequest.declared()

    def job_file(self) -> Path | None:
        """Never the one that was read, which may have been edited."""
        wanted = self.beside("-job.toml")
        is_read = wanted and self.job and wanted.resolve() == self.job.resolve()
        return free_name(wanted) if wanted and is_read else wanted

    def beside(self, ending: str) -> Path | None:
        if self.output is None:
            return None
        wanted = self.output.with_name(self.output.stem + ending)
        return wanted if self.force else free_name(wanted)

    def check_report(self, inputs: list[Path]) -> None:
        """Refuse, before any work, a name that the batch or the report may not have."""
        if self.output is not None:
            check_batch_name(self.output)
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise BadInput(f"The report is HTML, so end --report in .html, not {self.report.name}.")
        for file in filter(None, [self.report or self.beside("-report.html"), self.job_file()]):
            spare_inputs([check_output(file, self.force)], inputs)


def deliver(batch: Batch, where: VerdictOutput, job: Job, run: Runner, plotted: bool) -> Batch:
    """All the files are whole before any replaces an earlier one."""
    assert batch.simulated and batch.verdict and batch.verdict.outcome
    page = where.report or where.beside("-report.html")
    plot = where.beside("-plot.png") if plotted else None
    job_file = where.job_file()
    job_text = job.toml(job_file.parent if job_file else Path())
    outcome = batch.verdict.outcome.replace(
        page=page and page.name,
        plot=plot and plot.name,
        job=job_text,
        job_file=job_file and job_file.name,
    )
    verdict = replace(batch.verdict, outcome=outcome)
    batch = batch.with_curves(replace(batch.simulated, verdict=verdict))
    with ExitStack() as files:
        if job_file is not None:
            files.enter_context(atomic_file(job_file, where.force)).write_text(job_text, "utf-8")
        if page is not None:
            from eesgen.report.page import report_html

            text = report_html(batch, job.command_line(), run, where.full_report)
            files.enter_context(atomic_file(page, where.force)).write_text(text, encoding="utf-8")
        if plot is not None:
            from eesgen.pictures.contact_sheet import save_picture
            from eesgen.pictures.plots import verdict_picture

            save_picture(
                verdict_picture(batch), files.enter_context(atomic_file(plot, where.force))
            )
        return batch.delivered(where)
