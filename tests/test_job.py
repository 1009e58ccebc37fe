"""Job files: how they are read, and that the stored one repeats its run."""

import html
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Layer, Metal, Sheet, Stack
from eesgen.api.check import CheckRequest
from eesgen.api.design import DesignRequest
from eesgen.job import Job
from eesgen.records.setup import Setup

MANUAL = (Path(__file__).parent.parent / "docs/jobs.md").read_text()
PLAIN = 'stop = "28GHz:20dB"\nlayer = ["sheet", "RO4003C:203µm"]\nseed = 1\n'
QUICK = 'reflect = "1GHz:70dB"\nprocess = "ideal"\nmax-theta = 0\nperiod = "4mm"\nworkers = 1\n'


def saved(text, name="job.toml", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def request_of(text, kind=DesignRequest, name="job.toml", **given):
    return kind.of(kind.expanded({"job": saved(text, name), **given}))


@pytest.fixture
def asked(run, monkeypatch):
    """The request that a command line comes to."""

    class Reached(Exception):
        pass

    def stop(cls, given):
        raise Reached(cls(**given))

    def asked(words):
        for kind in (DesignRequest, CheckRequest):
            monkeypatch.setattr(kind, "of", classmethod(stop))
        with pytest.raises(Reached) as reached:
            run("", *shlex.split(words))
        return reached.value.args[0]

    return asked


def test_the_manuals_job_means_what_its_command_line_does(asked):
    saved(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1], "notch.toml")
    typed = asked(
        "design --stop 27.5-28.5GHz:20dB --pass 37-40GHz:1.5dB --layer sheet "
        "--layer RO4003C:0.203mm --min-feature 75um -n 2 --seed 1"
    )
    read = asked("design notch.toml")
    assert read.to_json() == typed.to_json()
    assert read.output == Path("notch.h5")


def test_check_takes_a_searchs_job_but_not_its_output(asked):
    saved(PLAIN + 'output = "found.h5"\nforce = true\n')
    request = asked("check front.dxf job.toml back.dxf")
    assert request.designs == ("front.dxf", "back.dxf")
    assert request.stopbands[0].limit_db == 20
    assert (request.output, request.force) == (Path("front-checked.h5"), False)


def test_the_command_line_overrides_key_by_key(asked, refused):
    saved(PLAIN + 'pass = "40GHz:1dB"\nno-islands = true\nlean = true\noutput = "a.h5"\n')
    assert (asked("design job.toml").islands, asked("design job.toml").lean) == (False, True)
    request = asked("design job.toml --stop 30GHz:9dB --islands --no-lean -o b.h5")
    assert [each.lowest_hz for each in request.requirements] == [30e9, 40e9]
    assert (request.islands, request.lean, request.output) == (True, False, Path("b.h5"))
    assert "Keep one" in refused("design job.toml --lean --no-lean")


def test_pythons_names_are_keys_too():
    python = 'stopbands = ["28GHz:20dB"]\nlayers = ["sheet", "RO4003C:0.203mm"]\nseed = "1"\n'
    assert request_of(python).to_json() == request_of(PLAIN).to_json()


def test_paths_are_relative_to_the_file():
    saved("", "old.h5")
    text = "known = ['runs\\a.h5', 'old.h5', '9:0x1']\nmodel = 'uniform'\noutput = 'out'\n"
    request = request_of(text, name="jobs/one.toml")
    assert request.known == (str(Path("jobs/runs/a.h5")), str(Path("jobs/old.h5")), "9:0x1")
    assert (request.model, request.output) == ("uniform", Path("jobs/out"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(encoding, end):
    file = saved(PLAIN.replace("\n", end), "saved.TOML", encoding)
    assert DesignRequest.expanded({"job": file})["layers"] == ["sheet", "RO4003C:203µm"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('min-featuer = "75um"', "unknown key 'min-featuer'. Did you mean min-feature?"),
        ('Period = "8mm"', "Did you mean period?"),
        ("period = 8mm", 'line 4: Text needs quotes. Write period = "8mm".'),
        ("pass = [1GHz:1dB, 2GHz:1dB]", 'Write pass = ["1GHz:1dB", "2GHz:1dB"].'),
        ("period = 8", "job.toml, period: The period '8' has no unit"),
        ("min-feature = 0.1", "has no unit"),
        ("period = “8mm”", "curly"),
        ('period =\N{NO-BREAK SPACE}"8mm"', "U+00A0"),
        ('known = "C:\\Users\\old.h5"', "single quotes"),
        ('known = "runs\\new.h5"', "single quotes"),
        ('stop = "30GHz:20dB"', "stop is given twice"),
        ('stopbands = "30GHz:20dB"', "both stop and stopbands"),
        ("lean = True", "lean = true"),
        ('lean = "no"', "true or false"),
        ("n = true", "Give text in quotes, a number"),
        ("pass = []", "leave the key out"),
        ('[stack]\nperiod = "8mm"', "section"),
        ("period: 8mm", "line 4: Can't read 'period: 8mm'"),
        ('pass = ["1GHz:1dB",', "line 4"),
        ('metal = "json:{"', "JSON is damaged"),
        ('job = "other.toml"', "unknown key"),
        pytest.param("n = " + "[" * 5000, "lists within lists", id="deep"),
        pytest.param("n = 0x" + "f" * 5000, "too long", id="long"),
    ],
)
def test_a_slip_is_refused_with_its_cause(line, message, refused):
    assert message in refused("design", saved(f"{PLAIN}{line}\n"))
    assert [file.name for file in Path().iterdir()] == ["job.toml"]


def test_ranges_stay_ranges_in_the_stored_job_and_are_not_for_check(refused):
    text = 'absorb = "9GHz:9dB"\nlayer = ["sheet:20-300ohm", "FR4:1/2mm", "foam:3-8mm", "ground"]\n'
    request = request_of(text + 'period = "8-14mm"\nstretch = true')
    brief = request.brief(None)
    stored = request.settled(brief).repeating("design", brief.setup, brief.criteria).toml(Path())
    assert tomllib.loads(text).items() <= tomllib.loads(stored).items()
    assert {"size", "symmetry", "n", "budget", "seed"} <= tomllib.loads(stored).keys()
    again = request_of(stored).brief(None)
    assert (again.choices, again.setup, again.criteria) == (
        brief.choices,
        brief.setup,
        brief.criteria,
    )
    assert "only for `design`" in refused("check cells.h5 job.toml")


def test_the_wrong_files_are_refused(refused):
    saved(PLAIN)
    assert "no file absent.toml" in refused("design absent.toml")
    assert "no job file" in refused("design cells.h5")
    assert "names no designs" in refused("check job.toml")
    assert "one job file" in refused("check cells.h5 job.toml job.toml")
    with pytest.raises(BadInput, match="names no designs"):
        eesgen.check(job="job.toml")


@pytest.mark.parametrize(
    "given",
    [
        {"period": (0.01, 1 / 81), "substrate": ["glass:4mm", "3.5,0.01:20mil"], "ground": False},
        {"layers": ["sheet:pec", "FR4:1mm", "sheet", "air:1mm", "film:377ohm"], "etch": -1e-5},
        {"substrate": Layer(np.pi, 0, 1e-3), "metal": Metal(1e7 / 3, 1e-6)},
        {"passbands": [(1e9 / 3, 2e9, 1)], "islands": False, "pixels": (8, 5), "select": [3, 1]},
    ],
)
def test_a_written_job_reads_back_exactly(given):
    request = CheckRequest(designs="9:0x1", **given)
    again = request_of(Job("check", request).toml(Path()), CheckRequest)
    assert (again.designs, again.to_json()) == ("9:0x1", request.to_json())


def test_the_command_line_asks_for_what_the_job_does(asked):
    request = request_of(PLAIN + "islands = false\nmax-theta = 12.5\netch = '-5um'\n")
    assert asked(Job("design", request).command_line().removeprefix("eesgen")).to_json() == (
        request.to_json()
    )


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"sheet_resistance": 50},
        {"layers": ["sheet:gold:5um", "FR4:1mm", "sheet"]},
        {"stack": Stack(items=[Sheet(Metal.parse("gold:5um")), Layer(3, 0, 1e-3), Sheet()])},
    ],
)
@pytest.mark.parametrize("stored", [Stack(), Stack.parse(["sheet:silver:9um"])])
def test_spelling_out_the_defaults_changes_nothing(given, stored):
    def meaning(request):
        criteria = request.criteria(Setup(stored))
        return request.in_process(Setup(stored), criteria).applied_to(Setup(stored)), criteria

    request = CheckRequest(designs="9:0x1", spec=eesgen.Requirement("stop", 1e9, 2e9, 9), **given)
    text = request.repeating("check", *meaning(request)).toml(Path())
    assert meaning(request_of(text, CheckRequest)) == meaning(request)
    assert {"process", "min-feature", "max-theta", "etch-tolerance"} <= tomllib.loads(text).keys()


def test_a_code_too_long_for_a_files_name_is_kept():
    code = "31n:0x" + "1" * 260
    text = Job("check", request_of(f'designs = "{code}"', CheckRequest)).toml(Path())
    assert tomllib.loads(text)["designs"] == code


def test_what_was_in_memory_is_named():
    job = Job("check", CheckRequest(designs=np.eye(3), stopbands="1GHz:9dB"))
    assert "# Give `designs` again" in job.toml(Path())
    assert job.command_line() == "eesgen check FILE --stop 1GHz:9dB"


@pytest.mark.slow
def test_the_stored_job_repeats_a_search_from_another_folder(run, monkeypatch):
    eesgen.sample(n=3, seed=0, output="old.h5")
    Path("out").mkdir()
    text = QUICK + 'known = "old.h5"\nmodel = "uniform"\nsize = 9\nn = 1\nbudget = 20\n'
    first = eesgen.design(saved(text), output="out/first.h5")
    stored = Path("out/first-job.toml").read_text()
    assert stored == eesgen.load("out/first.h5").verdict.outcome.job
    assert stored in html.unescape(Path("out/first-report.html").read_text())
    assert tomllib.loads(stored)["seed"] == first.report.seed
    monkeypatch.chdir("out")
    assert run("design first-job.toml -o second.h5 --workers 1").status == 0
    second = eesgen.load("second.h5")
    assert second.names == first.names
    assert np.array_equal(second.s, first.s)
    assert second.verdict.outcome.job == stored


@pytest.mark.slow
@pytest.mark.usefixtures("blank_report")
def test_the_stored_job_repeats_a_check_and_is_not_overwritten(run):
    saved("0,0,0\n0,1,0\n0,0,0\n", "cell.csv")
    first = eesgen.check("cell.csv", saved(QUICK), output="a.h5")
    edited = Path("a-job.toml").read_text() + "# Mine\n"
    finished = run("check --force -o a.h5 --workers 1", saved(edited, "a-job.toml"))
    assert "a-job-2.toml" in finished.out
    assert Path("a-job.toml").read_text() == edited
    assert eesgen.load("a.h5").verdict.criteria == first.verdict.criteria
