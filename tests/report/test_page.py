import base64
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eesgen
from eesgen import Batch, Layer
from eesgen.batches.curves import Verdict
from eesgen.cells.raster import Raster
from eesgen.errors import Unmet
from eesgen.records.process import Manufacture, Tolerances
from eesgen.records.verdict import Criteria, Margins, Outcome, WorstCase
from eesgen.report import drawings, page, study, yields

RING = np.pad(np.pad([[0]], 1, constant_values=1), 1)
PATCH = np.pad([[1]], 2)
HOSTILE = '<script>alert("&")</script>'
BOARD = {"period": "7mm", "substrate": Layer(3.5, 0.003, 0.3e-3, HOSTILE), "workers": 1}


def in_turn(calls):
    return (call() for call in calls)


def checked(cells, **options):
    try:
        return eesgen.check(np.array(cells), **BOARD | options)
    except Unmet as unmet:
        return unmet.result


def studied(batch):
    margins = batch.verdict.margins_of(batch.names[0], batch.setup)
    subject = study.Subject(batch.designs[0], batch.setup, batch.verdict.criteria, margins)
    (solved,) = study.study_extremes([subject], in_turn)
    study.study_tolerances(solved, in_turn)
    return solved


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.descriptions, self.words = set(), [], [], ""
        self.feed(html)
        self.words = " ".join(self.words.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        self.descriptions += [value for name, value in attributes if name == "alt"]

    def handle_data(self, data):
        self.words += f" {data}"


@pytest.fixture(scope="module")
def batch():
    """The ring stops the band, and the small patch before it doesn't."""
    null = eesgen.simulate(RING, **BOARD, process="pcb", freq="30-36GHz")
    null_hz = null.frequency_hz[abs(null.s[0, :, 1, 0]).argmin()]
    return checked([PATCH, RING], stopbands=(0.99 * null_hz, 1.01 * null_hz, 10))


@pytest.fixture(scope="module")
def html(batch):
    return page.report_html(batch, f"eesgen check '{HOSTILE}.h5'", in_turn)


@pytest.mark.slow
def test_the_best_design_gets_every_part_and_the_others_their_curves(batch, html):
    found = Page(html)
    assert "1 of 2 designs meets the spec" in found.words
    full, brief = (Page(part) for part in html.split("<section")[1:])
    assert f"Design #1, {batch.names[1]}: met" in full.words
    assert f"Design #0, {batch.names[0]}: MISSED" in brief.words
    assert f"{batch.verdict.margin_db[1]:+.2f} dB" in full.words
    for words in ("etch ±15um", "Estimated yield: over 99%"):
        assert words in full.words and words not in brief.words
    for words in ("TE over angle", "TM over angle", "onset of grating lobes", "TM currents"):
        assert words in " ".join(full.descriptions)
    assert "over the tolerances" in " ".join(brief.descriptions)
    assert "0.3mm" in found.words and "period 7mm" in found.words
    assert all(sentence in found.words for sentence in batch.verdict.outcome.advice)
    assert batch.verdict.outcome.advice


@pytest.mark.slow
def test_the_page_is_one_file_and_users_text_stays_text(html):
    found = Page(html)
    assert not found.tags & {"script", "link", "iframe", "object"}
    assert f"eesgen check '{HOSTILE}.h5'" in found.words
    assert f"thickness of {HOSTILE}" in found.words
    assert all(address.startswith(("data:image/", "#")) for address in found.addresses)
    for address in (each for each in found.addresses if "svg" in each[:20]):
        assert not re.search(rb'href="(?!#|data:)', base64.b64decode(address.partition(",")[2]))
    assert len(html) < 2e6


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("width", [1100, 380])
def test_a_browser_shows_every_picture_within_the_window(html, width):
    # The page allows no script, so it is measured from a frame around it.
    Path("report.html").write_text(html, encoding="utf-8")
    Path("frame.html").write_text(
        f'<iframe src="report.html" width="{width}" height="800" onload="'
        "const page = this.contentDocument, root = page.documentElement;"
        "const broken = [...page.images].filter(image => !image.naturalWidth).length;"
        "document.title = [page.images.length, broken, root.scrollWidth - root.clientWidth]"
        '"></iframe>'
    )

    def chromium(file, *more):
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
        ]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        profile = f"--user-data-dir={Path('profile').absolute()}"
        words = ["chromium", *flags, profile, *more, Path(file).absolute().as_uri()]
        return subprocess.run(words, capture_output=True, text=True, check=True, timeout=300).stdout

    measured = chromium("frame.html", "--allow-file-access-from-files", "--dump-dom")
    assert f"<title>{html.count('<img ')},0,0</title>" in measured
    chromium("report.html", f"--window-size={width},2400", "--screenshot=page.png")
    pixels = np.asarray(Image.open("page.png").convert("RGB"), int)
    transmission, metal = (0x08, 0x45, 0x7E), (0x7A, 0x3B, 0x12)
    for colour in (transmission, metal):
        assert np.count_nonzero(abs(pixels - colour).max(axis=2) < 20) > 50


@pytest.mark.slow
@pytest.mark.parametrize("band", ["32.5-33.3GHz", "29.7-30.3GHz"], ids=["null", "sharp resonance"])
def test_the_model_behind_the_yield_agrees_with_real_solves(band):
    batch = checked([RING], stopbands=f"{band}:10dB")
    solved = studied(batch)
    subject, margins = solved.subject, solved.subject.margins
    (stop,) = subject.criteria.requirements

    def real_db(point):
        stack = subject.at(tuple(point)).stack
        curves = eesgen.simulate(RING, setup=replace(subject.near_spec, stack=stack), workers=1)
        return stop.margin_db(curves.curves.s[0][:, stop.covers(curves.frequency_hz)]).min()

    shares = np.vstack([np.zeros(3), yields.draws(3)["uniform"][:6]])
    modelled_db, solved_db = (
        yields.margins_db(solved, shares)[:, 0],
        [*map(real_db, shares)],
    )
    assert modelled_db[0] == pytest.approx(margins.nominal_margins_db[0], abs=1e-3)
    assert np.ptp(solved_db) > 1
    assert modelled_db - modelled_db[0] == pytest.approx(solved_db - solved_db[0], abs=0.2)
    assert not yields.estimate_yields(solved).is_rough
    etch_db = solved_db[0] - min(real_db((1, 0, 0)), real_db((-1, 0, 0)))
    assert solved.costs_db()[0, 0] == pytest.approx(etch_db, abs=1e-3)


@pytest.mark.slow
def test_a_design_with_no_nominal_margin_yields_about_half(batch):
    (stop,) = batch.verdict.criteria.requirements
    edge_hz = 1.03 * stop.highest_hz
    nominal_db = checked([RING], stopbands=(edge_hz, 10), max_theta=0).verdict.nominal_margin_db[0]
    marginal = checked([RING], stopbands=(edge_hz, 10 + nominal_db), max_theta=0)
    words = Page(page.report_html(marginal, "", in_turn)).words
    assert "The design misses the spec" in words
    assert 45 <= int(re.search(r"Estimated yield: (\d+)%", words)[1]) <= 55


@pytest.mark.slow
def test_a_yield_that_hangs_on_a_narrow_resonance_is_called_rough():
    board = {"period": "5.1mm", "substrate": "RO4003C:0.203mm", "corners": "open"}
    cell = Batch.from_codes([0xDD5], 9).patterns
    batch = checked(cell, **board, passbands="33-35GHz:5dB")
    solved = studied(batch)
    assert yields.estimate_yields(solved).is_rough


@pytest.mark.slow
def test_a_failed_solve_leaves_a_gap_that_the_page_owns_up_to(batch, monkeypatch):
    def fail(*_):
        raise Unmet("It did not converge.")

    monkeypatch.setattr(study, "solve_designs", fail)
    found = Page(page.report_html(batch, "", in_turn))
    assert "a solve failed: It did not converge." in found.words
    assert "Estimated yield" not in found.words


def test_a_long_table_is_cut_but_keeps_the_best_design(monkeypatch):
    monkeypatch.setattr(page, "MOST_LISTED", 2)
    monkeypatch.setattr(page, "MOST_SECTIONS", 0)
    Batch.from_patterns([RING, RING, RING, RING, PATCH]).save("cells.h5")
    ideal = {"passbands": "20GHz:1dB", "process": "ideal", "max_theta": 0, "select": "1-4"}
    with pytest.raises(Unmet):
        eesgen.check("cells.h5", **BOARD, **ideal, report="page.html")
    html = Path("page.html").read_text(encoding="utf-8")
    assert re.findall(r"<td>(\d+)</td>", html) == ["0", "1", "3"]
    assert "lists 3 of the 4 designs" in html and "with no tolerances" in html


def test_the_stack_is_drawn_from_the_lit_side():
    stack = eesgen.Stack(
        [Layer.parse("FR4:1mm"), Layer.parse("air:2mm")], [Layer(2, 0, 5e-5)], True
    )
    slabs = drawings.slabs(stack, (Raster(RING),))
    assert [slab.kind for slab in slabs] == ["dielectric", "sheet", "dielectric", "air", "ground"]
    assert [slab.thickness for slab in slabs] == ["50um", "", "1mm", "2mm", ""]
    assert slabs[0].height < slabs[2].height < slabs[3].height
    np.testing.assert_allclose(slabs[1].spans, [(0.2, 0.2), (0.6, 0.2)])


@pytest.mark.slow
def test_a_stack_shows_each_sheet_and_the_cost_of_its_registration(monkeypatch):
    monkeypatch.setattr(page, "_STEPS_ALONE", 1)
    patch = np.pad([[1, 1]], 1)
    layers = ["sheet", "RO4003C:1.524mm", "sheet", "foam:2mm", "film:2000ohm"]
    board = {"layers": layers, "period": "8x6mm", "process": "pcb", "workers": 1}
    batch = eesgen.simulate(np.array([[patch, 1 - patch]]), freq="5-12GHz", points=30, **board)
    stop = eesgen.Requirement("stop", 9e9, 10e9, 3)
    tolerances = Tolerances(2, 0, registration_m=50e-6)
    criteria = Criteria((stop,), 0, (), Manufacture(), tolerances, "pcb")
    case = WorstCase(10e9, 0, 0, "TE", {})
    margins = Margins([0.7], 0.7, [1.0], [case], registration_costs_db=[0.25])
    verdict = Verdict(np.array([0.7]), criteria, Outcome({batch.names[0]: margins}))
    batch = batch.with_curves(replace(batch.simulated, verdict=verdict))
    html = page.report_html(batch, "", in_turn, thorough=True)
    found = Page(html)
    for words in ("Sheet 2, from the front", "8mm (and 6mm along y)", "film: 2000 ohm/sq"):
        assert words in found.words
    assert "registration ±50um 0.25 dB" in found.words
    assert "TM over angle and frequency, φ 90°" in found.descriptions
    assert "TE and TM currents at 9.5 GHz, sheet 2" in found.descriptions
