"""`simulate` for stacks, rectangular lattices and drawings, as users run it."""

from pathlib import Path

import ezdxf
import numpy as np
import pytest

import eesgen
from eesgen import Batch
from eesgen.batches.joining import join
from eesgen.cells.contours import polygons_of
from eesgen.cells.raster import Raster
from eesgen.simulation import settling
from eesgen.solver.solve import solve_designs

PAIR = "--layer sheet --layer RO4003C:1.524mm --layer sheet --period 8mm --freq 2-18GHz --points 9"
STRIPS = np.pad(np.ones((2, 8), np.uint8), ((3, 3), (0, 0)))
RING = {"period": "10mm", "freq": "6-14GHz", "points": 41}


def draw_ring(path, outer_mm=4.0, inner_mm=3.2):
    drawing = ezdxf.new(units=ezdxf.units.MM)
    for radius_mm in (outer_mm, inner_mm):
        drawing.modelspace().add_circle((0, 0), radius_mm)
    drawing.saveas(path)
    return path


def test_a_file_for_each_sheet_and_an_array_of_stacks_agree(run):
    fronts = np.array([STRIPS, STRIPS.T])
    np.save("fronts.npy", fronts)
    np.savetxt("back.csv", STRIPS, "%d", ",")
    np.save("stacks.npy", np.stack([fronts, [STRIPS] * 2], axis=1))
    assert (
        "2 simulated 2-sheet 8×8 designs" in run(f"simulate fronts.npy back.csv {PAIR} -o a.h5").out
    )
    assert run(f"simulate stacks.npy {PAIR} -o b.h5").status == 0
    files, array = eesgen.load("a.h5"), eesgen.load("b.h5")
    assert np.array_equal(files.s, array.s)
    # At low frequencies, strips stop the wave whose E lies along them.
    through = abs(files.s[:, 0, [1, 3], [0, 2]]) > 0.5
    assert through.tolist() == [[True, False], [False, False]]


def test_more_files_than_sheets_and_fewer(refused):
    np.savetxt("a.csv", STRIPS, "%d", ",")
    assert "--layer sheet for each" in refused(f"simulate a.csv a.csv a.csv {PAIR}")
    assert "--layer sheet for each" in refused("simulate a.csv a.csv --period 8mm --freq 9GHz")
    assert "a file for each sheet" in refused(f"simulate a.csv {PAIR}")


def test_a_cell_doubled_along_x_is_the_same_surface():
    cell, band = (
        np.pad(np.ones((4, 5), np.uint8), ((2, 2), (1, 2))),
        {"freq": "5-20GHz", "points": 7},
    )
    doubled = eesgen.simulate(np.tile(cell, 2), period="16x8mm", **band)
    assert abs(doubled.s - eesgen.simulate(cell, period="8mm", **band).s).max() < 0.005


def test_each_design_is_solved_on_its_own_stack():
    stacks = [["sheet:50ohm", "air:3mm", "ground"], ["sheet:90ohm", "air:6mm", "ground"]]
    parts = [eesgen.load(STRIPS, layers=layers, period="8mm") for layers in stacks]
    together = eesgen.simulate(join(parts), freq="9GHz")
    assert np.array_equal(together.s, [eesgen.simulate(part, freq="9GHz").s[0] for part in parts])


def test_a_triangular_lattice_has_its_own_grating_lobes():
    cell = np.zeros((14, 8), np.uint8)
    cell[5:9, 2:6] = 1
    options = {"period": (0.01, 0.01 * 3**0.5), "freq": "36GHz"}
    two = eesgen.simulate(cell | np.roll(cell, (7, 4), (0, 1)), **options)
    assert two.curves.findings.grating_lobe_hz == pytest.approx(2.998e10 * 2 / 3**0.5, rel=1e-3)
    one = eesgen.simulate(cell, **options)
    assert one.curves.findings.grating_lobe_hz == pytest.approx(2.998e10 / 3**0.5, rel=1e-3)


@pytest.mark.slow
def test_a_ring_resonates_at_a_little_over_a_wavelength_round_and_exports_as_it_was_solved(run):
    draw_ring("ring.dxf")
    said = run("simulate ring.dxf --period 10mm --freq 10-18GHz --points 81 -o ring.h5").out
    assert "centred in the period" in said and "stray from them" in said and "has settled" in said
    batch = eesgen.load("ring.h5")
    notch_hz = batch.frequency_hz[abs(batch.s[0, :, 1, 0]).argmin()]
    assert 1 < 2 * np.pi * 3.6e-3 * notch_hz / 2.998e8 < 1.25
    assert np.array_equal(solve_designs(batch.designs, batch.setup).s, batch.s)
    assert run("export ring.h5 --format dxf -o art").status == 0
    (again,), (solved,) = eesgen.load(next(Path("art").glob("*.dxf"))).designs[0], batch.designs[0]
    made, meant = (polygons_of(sheet.contour, 10) for sheet in (again, solved))
    assert made.hausdorff_distance(meant) < 2e-6
    assert made.area == pytest.approx(np.pi * (4**2 - 3.2**2), rel=1e-3)


@pytest.mark.slow
def test_a_result_that_does_not_settle_is_refined_and_then_named(run, monkeypatch):
    for name, value in (("SETTLED_CHANGE", 0), ("SETTLED_SHIFT", 0), ("MAX_LEVEL", 1)):
        monkeypatch.setattr(settling, name, value)
    first = eesgen.load(draw_ring("ring.dxf"), period="10mm").designs[0][0]
    words = "--period 10mm --freq 9GHz --theta 0,30 --workers 1 -o ring.h5"
    assert "design 0 has NOT settled" in run(f"simulate ring.dxf {words}").out
    batch = eesgen.load("ring.h5")
    assert len(batch.designs[0][0].metal) > 1.2 * len(first.metal)
    for theta in (0, 30):
        tilted = batch.at(theta=theta)
        assert np.array_equal(solve_designs(batch.designs, tilted.setup, 4).s, tilted.s)


@pytest.mark.slow
def test_drawings_resume_on_workers_to_the_same_batch():
    rings = [eesgen.load(draw_ring(f"{r}.dxf", r, r - 1), period="10mm") for r in (3, 3.5, 4)]

    def interrupt(done, *_):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        eesgen.simulate(join(rings), **RING, workers=1, output="a.h5", progress=interrupt)
    assert list(Path("a.h5.partial").glob("*.npz"))
    resumed = eesgen.simulate(join(rings), resume=True, workers=2, output="a.h5")
    whole = eesgen.simulate(join(rings), **RING, workers=1)
    assert resumed.names == whole.names and np.array_equal(resumed.s, whole.s)
    assert resumed.curves.findings == whole.curves.findings


def test_resume_refuses_other_grid_lines_or_layers():
    def grid(width):
        lines = np.array([0, width, 1])
        sheet = Raster(np.array([[1, 1], [1, 0]], np.uint8), lines, lines)
        return Batch.from_sheets([(sheet,)] * 3)

    def interrupt(done, *_):
        if done:
            raise KeyboardInterrupt

    options = {"layers": ["sheet", "air:1mm"], "period": "8x9mm", "freq": "9GHz", "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        eesgen.simulate(grid(0.1), **options, output="a.h5", progress=interrupt)
    changes = ((0.2, {}), (0.1, {"period": "8x7mm"}), (0.1, {"layers": ["sheet", "air:2mm"]}))
    for width, change in changes:
        with pytest.raises(eesgen.BadInput, match="other settings"):
            eesgen.simulate(grid(width), **change, resume=True, output="a.h5")


def test_the_summary_names_a_resonance_that_the_points_miss(run):
    words = "--period 9mm --substrate 6,0:3mm --freq 10-30GHz --points 21 -o a.h5"
    said = run(f"simulate 9:0x1a2b 9:0x7001 {words}").out
    found_hz = eesgen.load("a.h5").column("between_hz")
    assert f"{np.isfinite(found_hz).any(axis=(1, 2)).sum()} designs have narrow" in said
    assert any(f"at {hz / 1e9:.5g} GHz" in said for hz in found_hz.ravel())
