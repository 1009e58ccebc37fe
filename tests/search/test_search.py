from pathlib import Path

import numpy as np
import pytest

from eesgen.api.design import DesignRequest
from eesgen.batches.batch import Source
from eesgen.cells import rules
from eesgen.cells.space import CellSpace
from eesgen.checking.judgement import judge
from eesgen.generator.model import load_generator
from eesgen.records.curve_table import REFERENCE_HZ
from eesgen.records.physics import Structure
from eesgen.records.setup import Setup
from eesgen.sampling.code_set import CodeSet
from eesgen.sampling.manufacture import without_islands
from eesgen.sampling.moves import complexity, simpler
from eesgen.search.finalists import simplified
from eesgen.search.loop import Search
from eesgen.search.ranking import Table
from eesgen.search.starts import generator_offers, random_offers
from eesgen.search.trial import Candidate, Trial, attempt
from eesgen.simulation.journal import Journal
from eesgen.solver.solve import solve
from eesgen.surrogate.circuit import EquivalentCircuit, resample

NINE = CellSpace.octant(9)
IDEAL = {"process": "ideal", "max_theta": 0}


def filter_goal(**options):
    bands = {"stopbands": "27.5-28.5GHz:20dB", "passbands": "37-40GHz:1.5dB"}
    return DesignRequest(**bands, substrate="RO4003C:0.203mm", **options).brief(None).as_goal()


def in_this_process(calls):
    return (call() for call in calls)


@pytest.mark.parametrize(
    ("corners", "period_m", "physics"),
    [
        ("open", 9e-3, {"substrate": "RO3010:0.5mm"}),
        ("open", 5e-3, {"substrate": "PET:0.1mm", "superstrate": "PET:0.1mm"}),
        ("open", 8e-3, {"substrate": "FR4:1mm", "ground": True, "sheet_resistance": 1}),
        ("joined", 4.5e-3, {"substrate": "RO4003C:0.203mm"}),
    ],
)
def test_the_table_carries_to_other_stacks(corners, period_m, physics):
    library, rows = Table.shipped(CellSpace.octant(9, corners)), np.arange(100, 32768, 1500)
    circuit = EquivalentCircuit(Structure(**physics).applied_to(Setup()).stack, period_m)
    frequency_hz = np.linspace(5e9, 45e9, 30) / circuit.scale
    gammas = resample(library.gammas[:, rows], REFERENCE_HZ, circuit.scale * frequency_hz)
    geometry = library.space.geometry(library.codes[rows])
    reflected = abs(solve(geometry, circuit.stack, period_m, frequency_hz).s[:, :, 0, 0].T) ** 2
    error = abs(abs(circuit.waves(gammas, frequency_hz)[..., 0, 0]) ** 2 - reflected).mean()
    # An estimate need only tell cells apart far better than another cell's curve does.
    assert error < 0.5 * abs(np.roll(reflected, 1, axis=1) - reflected).mean()


@pytest.mark.parametrize(
    ("model", "size", "least"),
    [("ees19-response", 19, 7), (Path(__file__).parents[1] / "stored/v1/response.onnx", 9, 3)],
    ids=["shipped", "small, of release 0.3"],
)
def test_a_generators_best_draws_meet_the_spec_near_their_periods(model, size, least):
    goal, random = filter_goal(size=size, **IDEAL), np.random.default_rng(0)
    offer = next(generator_offers(goal, load_generator(model), random))
    best = zip(offer.codes[:8].tolist(), offer.periods_m.tolist(), strict=False)
    trials = [attempt(goal, Candidate(*each, offer.source)) for each in best]
    assert sum(trial.predicted >= 0 for trial in trials) >= least


def test_with_tolerances_a_generators_first_offers_are_of_different_families():
    goal, random = filter_goal(size=19, period=4.5e-3), np.random.default_rng(0)
    offer = next(generator_offers(goal, load_generator("ees19-response"), random))
    bits = goal.space.bits(offer.codes[:10])
    assert (bits[:, None] != bits).sum(axis=2)[np.triu_indices(10, 1)].min() > 9


def test_a_trial_finds_the_period_that_centres_its_curve():
    goal = filter_goal(**IDEAL)
    detuned = attempt(goal, Candidate(0x9DC, 5.0e-3, Source.SEARCH))
    tuned = attempt(goal, Candidate(0x9DC, detuned.tuned_m, Source.SEARCH))
    assert detuned.score < 0.5 < 1 < tuned.score


def test_changes_to_the_best_beat_random_cells():
    goal, random = filter_goal(period=4.5e-3, **IDEAL), np.random.default_rng(0)
    search = Search(goal, [[random_offers(goal, random)]], CodeSet(), random)
    trials = [t for found in search.rounds(Journal(in_this_process), 320) for t in found]
    assert len({trial.candidate.code for trial in trials}) == search.solves == 320
    best = sorted(trials, key=lambda trial: -trial.score)[:10]
    assert sum(trial.candidate.source == Source.SEARCH for trial in best) >= 8
    assert best[0].score > 0


@pytest.mark.parametrize("corners", ["open", "joined"])
def test_repair_removes_islands_and_nothing_else(corners):
    codes = NINE.random(np.random.default_rng(0), 2000)
    repaired = without_islands(codes, CellSpace.octant(9, corners))
    assert not rules.loose_islands(NINE.decode(repaired), corners).any()
    assert np.array_equal(repaired == codes, rules.loose_islands(NINE.decode(codes), corners) == 0)
    assert not (repaired & ~codes).any()


def test_a_trial_scores_the_worst_margin_and_not_the_nominal_one():
    goal = filter_goal()
    for code, period_m, is_met in ((0x4DD3, 5.02e-3, True), (0x22AE, 5.71e-3, False)):
        margins = judge(goal.design(code), goal.at(period_m), goal.criteria)
        trial = attempt(goal, Candidate(code, period_m, Source.LIST))
        assert min(margins.nominal_margins_db) > margins.tolerance_margin_db
        assert (trial.score >= 0, margins.is_met) == (is_met, is_met)


def code_of(*rows):
    """From the top left quadrant."""
    quadrant = np.array([[mark == "#" for mark in row] for row in rows], np.uint8)
    codes, belongs = NINE.encode(np.pad(quadrant, (0, 4), "reflect")[None])
    assert belongs.all()
    return int(codes[0])


RING = code_of(".....", ".####", ".#...", ".#...", ".#...")
RING_AND_DOT = code_of(".....", ".####", ".#...", ".#...", ".#..#")


def test_a_simpler_cell_has_fewer_corners():
    assert complexity(np.array([RING, RING_AND_DOT], np.uint64), NINE).tolist() == [8, 12]
    assert RING in simpler(RING_AND_DOT, NINE)


def test_an_island_that_does_nothing_is_removed_and_one_that_works_is_kept():
    def simplest(band, known):
        request = DesignRequest(stopbands=band, substrate="FR4:0.2mm", period=4.5e-3, **IDEAL)
        goal = request.brief(None).as_goal()
        trial = attempt(goal, Candidate(RING_AND_DOT, 4.5e-3, Source.LIST))
        return simplified(goal, trial, known).code

    known = CodeSet()
    assert simplest("24.5-27GHz:10dB", known) == RING
    # The dot moves the null by a hair, which counts only in its very bottom.
    assert simplest("25.5GHz:35dB", known) == RING_AND_DOT
    known.add(np.array([RING], np.uint64))
    assert simplest("24.5-27GHz:10dB", known) != RING


def test_of_cells_that_do_equally_well_the_simpler_ranks_first():
    search = Search(filter_goal(), [], CodeSet(), np.random.default_rng(0))
    for code, score in ((RING_AND_DOT, 1.001), (RING, 1.0), (0x2AAE, 1.5)):
        search.best[code] = Trial(Candidate(code, 4e-3, Source.LIST), score, 4e-3, score, 1)
    assert [trial.candidate.code for trial in search.ranked()] == [0x2AAE, RING, RING_AND_DOT]
