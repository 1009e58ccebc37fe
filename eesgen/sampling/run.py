"""A run of `sample`: which generator proposes, which checks they pass, and how many are due."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eesgen.batches.batch import Batch, Source
from eesgen.batches.parts import Labels, Setups
from eesgen.cells.classes import CLASS_NAMES, HP, LP, POLARISING, classify_codes
from eesgen.cells.sameness import canonical
from eesgen.cells.space import ODD_SIZES, CellSpace
from eesgen.errors import BadInput, check_range, choose
from eesgen.files import MODELS
from eesgen.generator.metadata import CELL_OUTPUTS, Metadata
from eesgen.generator.model import Generator, load_generator, model_option
from eesgen.options import Seeded, Watched, length, option, symmetry_option, text, whole
from eesgen.records.categories import CATEGORY_NAMES, CLASS_OF_CATEGORY
from eesgen.records.process import Manufacture, ManufactureOptions
from eesgen.records.reports import Report, Sampling
from eesgen.sampling.known import KnownOptions, read_known
from eesgen.sampling.sampler import (
    Found,
    Proposals,
    Proposer,
    Sampler,
    generator_proposer,
    uniform_proposer,
)

MAX_DESIGNS = 100_000_000
MAX_SOLVED = 100_000

_SQUARE = (None, "square")
# Metal that is cut at its contacts has no end from a share of 0.593 on, and so has air where they
# are filled. With no symmetry, under 1 even draw in 200 of a larger size than this gets there.
_LARGEST_DRAWN_EVENLY, _SPANNING_SHARE = 19, 0.58


def _count(value: Any, name: str) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "all":
        return "all"
    with suppress(BadInput):
        return whole(value, name)
    raise BadInput(f"-n is a whole number such as 5000, or all; not {value!r}.")


class SampleOptions(Watched, Seeded, ManufactureOptions, KnownOptions):
    size: int | None = option(whole, "Pixels a side: odd, up to 31. [default: 9, or the model's]")
    symmetry: str | None = symmetry_option(
        "All eight of the square, two mirror planes, or none. [default: square]"
    )
    cell_class: str | None = option(
        text,
        "HP, LP, polarising, a category such as band-stop, or a label of the model. [default: any]",
        "--class",
    )
    n: int | str = option(
        _count, "How many designs; at most 100 million.", "-n", default=100, metavar="COUNT|all"
    )
    model: Generator | Path | str | None = option(
        model_option,
        "A generator, or random bits. [default: the shipped one, if any fits]",
        metavar="FILE.onnx|NAME|uniform",
    )
    corners: str | None = option(
        text, "Cut or fill corner contacts. [default: open]", metavar="open|joined"
    )
    period: float | None = option(
        length, "The side of a cell, stored with the designs.", metavar="4.5mm"
    )


class SampleRun:
    """The options with their defaults filled in. No generator means random bits."""

    def __init__(self, given: SampleOptions) -> None:
        self._given = given
        size = 9 if given.size is None else given.size
        self.generator = _generator(given, size)
        self.metadata = self.generator.metadata if self.generator else Metadata(size, "octant")
        shape = (self.metadata.space if self.generator else CellSpace.odd(size)).shape
        corners = given.corners or self.metadata.corners
        self.space = CellSpace(shape, given.symmetry or self.metadata.symmetry, corners=corners)
        names = dict.fromkeys((*self.metadata.classes, *CLASS_NAMES, *CATEGORY_NAMES))
        self.wanted = None if given.cell_class is None else choose("class", given.cell_class, names)

        known = read_known(given, self.space)
        self.files = known.files + (self.generator.files if self.generator else [])
        self._remarks = known.remarks + (self.generator.remarks if self.generator else [])
        if self.generator is None and given.model is None:
            self._remarks.append("No generator ships for such cells, so they are random bits.")
        if self.generator and self.metadata.training_codes is not None:
            known.codes.add(canonical(self.metadata.training_codes, self.space))
        # The list can't say which of a user's labels a design has.
        may_list = self.metadata.scheme != "labels"
        self.sampler = Sampler(self.space, self._proposer(), {}, known, may_list)
        self._require_class()
        self._require_manufacture(given.manufacture(Manufacture()))
        eligible = self.sampler.eligible
        self._exist = None if eligible is None else len(eligible)
        self._known = None if eligible is None else int(known.holds(eligible).sum())
        self.count = self._count()

    def batches(self) -> Iterator[Batch]:
        """The designs round by round, each round with the report up to it."""
        sampler, given, written, from_list = self.sampler, self._given, 0, 0
        for found in sampler.find(self.count, np.random.default_rng(given.seed)):
            written += len(found.codes)
            from_list += len(found.codes) * found.from_list
            given.progress(written, self.count, "")
            counts = self.count, written, from_list, sampler.drawn, dict(sampler.rejected)
            whole_space = self.metadata.training_codes is None
            sampling = Sampling(*counts, self.wanted, whole_space, self._exist, self._known)
            sha256 = self.generator.sha256 if self.generator else None
            report = Report(given.seed, sha256, sampling, remarks=self._remarks)
            yield replace(self._as_batch(found), report=report)

    def ran_dry(self, found: int) -> str:
        rejected = self.sampler.rejected.most_common()
        rejections = ", ".join(f"{count:,} {why}" for why, count in rejected)
        cure = "; if the generator has collapsed, train it again, or use --model uniform"
        who, cure = ("generator", cure) if self.generator else ("draws", ", or try a larger --size")
        return (
            f"The {who} stopped finding new designs at {found:,} of {self.count:,} "
            f"(rejected: {rejections}). Relax any rule that rejects most{cure}."
        )

    @property
    def _category(self) -> int | None:
        """A user's label that is spelt like a category is still the user's."""
        if self.metadata.scheme == "labels" and self.wanted in self.metadata.classes:
            return None
        return CATEGORY_NAMES.index(self.wanted) if self.wanted in CATEGORY_NAMES else None

    @property
    def _is_polarising(self) -> bool:
        """Likewise."""
        is_label = self.metadata.scheme == "labels" and self.wanted in self.metadata.classes
        return self.wanted == CLASS_NAMES[POLARISING] and not is_label

    def _proposer(self) -> Proposer:
        if self.generator is None:
            return uniform_proposer(self.space)
        conditions = self.metadata.classes if self.metadata.condition == "classes" else ()
        if self.wanted in conditions:
            return generator_proposer(self.generator, [conditions.index(self.wanted)])
        related = [index for index, name in enumerate(conditions) if _may_be(name, self.wanted)]
        return generator_proposer(self.generator, related or range(len(conditions)))

    def _require_class(self) -> None:
        space, sampler, category = self.space, self.sampler, self._category
        if category is not None:
            of_class = CLASS_OF_CATEGORY[CATEGORY_NAMES[category]]
        elif self.wanted in CLASS_NAMES[:2] or self._is_polarising:
            of_class = CLASS_NAMES.index(self.wanted)
        else:
            return
        if of_class == POLARISING and space.symmetry == "square":
            raise BadInput("No cell with square symmetry is polarising. Add --symmetry mirrors.")
        if category is not None and space.symmetry != "square":
            raise BadInput(
                f"A category such as {self.wanted} holds for both polarisations, and so needs "
                "--symmetry square. Ask for HP, LP or polarising, or give `design` a spec."
            )
        if space.symmetry == "none" and space.size > _LARGEST_DRAWN_EVENLY:
            self._favour(of_class)
        sampler.checks["wrong class"] = lambda codes: classify_codes(codes, space) == of_class
        if category is not None:
            from eesgen.sampling.reference import categories_of, is_tabled

            checks = sampler.checks if is_tabled(space) else sampler.solved_checks
            checks["wrong category"] = lambda codes: categories_of(codes, space) == category

    def _favour(self, of_class: int) -> None:
        """Random bits hardly ever have endless metal with open corners, or none with joined."""
        from eesgen.sampling.manufacture import refilled

        space, propose = self.space, self.sampler.propose
        rare = {(HP, "open"): (_SPANNING_SHARE, 1.0), (LP, "joined"): (0.0, 1 - _SPANNING_SHARE)}
        fills = rare.get((of_class, space.corners), (0.0, 1.0))

        def favouring(random: np.random.Generator, count: int) -> Proposals:
            drawn = propose(random, count)
            return replace(drawn, codes=refilled(random, drawn.codes, space, fills))

        self.sampler.propose = favouring

    def _require_manufacture(self, limits: Manufacture) -> None:
        if limits == Manufacture():
            return
        from eesgen.sampling.manufacture import Rules

        rules, period_m = Rules(limits, self.space), self._given.period
        if limits.min_feature_m and len(set(self.space.shape)) > 1:
            raise BadInput(
                f"--min-feature measures square cells, and these are {self.space.grid}. Leave it "
                "out here, and give it to `eesgen check`."
            )
        if limits.min_feature_m and period_m is None:
            raise BadInput("--min-feature needs the size of a cell. Add it, like --period 4.5mm.")
        if not limits.islands and (self.wanted == "LP" or _may_be("LP", self.wanted)):
            raise BadInput(
                "All the metal of an LP cell is islands. Ask for HP, or drop --no-islands."
            )
        self.sampler.checks |= rules.checks(period_m)
        if not self.space.can_be_listed:
            self.sampler.propose = rules.repairing(self.sampler.propose, period_m)

    def _count(self) -> int:
        count = None if self._given.n == "all" else int(self._given.n)
        if count is not None:
            if self.sampler.solved_checks:
                check_range("Where the solver confirms each design, -n", count, 1, MAX_SOLVED)
            check_range("-n", count, 1, MAX_DESIGNS)
        if self._exist is None or self._known is None:
            if count is None:
                spaces = (CellSpace.odd(size, self.space.symmetry) for size in ODD_SIZES)
                size = max(space.size for space in spaces if space.can_be_listed)
                raise BadInput(
                    f"-n all needs cells of at most {size}×{size} with this symmetry, "
                    "and a class that eesgen can check. Give a number."
                )
            return count
        left = self._exist - self._known
        if not left or (count or 0) > left:
            kind = " ".join(filter(None, [self.space.grid, self.wanted, "designs"]))
            raise BadInput(
                f"Only {left:,} {kind} are left ({self._exist:,} exist, {self._known:,} are "
                "known). "
                + (f"Ask for at most {left:,}, or -n all." if left else "Try a larger --size.")
            )
        return count or left

    def _as_batch(self, found: Found) -> Batch:
        drawn_from = Source.GENERATOR if self.generator else Source.UNIFORM
        source = Source.LIST if found.from_list else drawn_from
        space = self.space
        if space.size in ODD_SIZES and len(set(space.shape)) == 1:
            batch = Batch.from_codes(found.codes, space.size, source, space.corners, space.symmetry)
        else:
            batch = Batch.from_patterns(space.decode(found.codes), source, space.corners)
        if (period_m := self._given.period) is not None:
            batch = batch.with_setups(Setups(batch.setups.shared, np.full(len(batch), period_m)))
        if self._category is not None:
            categories = Labels(np.full(len(batch), self._category, np.uint8), CATEGORY_NAMES)
            batch = replace(batch, cells=replace(batch.cells, categories=categories))
        if self.metadata.scheme == "labels" and found.asked is not None:
            batch = replace(batch, asked_labels=Labels(found.asked, self.metadata.classes))
        return batch


def _generator(given: SampleOptions, size: int) -> Generator | None:
    model = given.model or _shipped_model(size, given)
    if model is None or model == "uniform":
        return None
    generator = load_generator(model)
    name, metadata = generator.name, generator.metadata
    if metadata.output not in CELL_OUTPUTS:
        raise BadInput(f"{name} makes {metadata.output} data, not cells. Use `evaluate`.")
    if metadata.condition == "response":
        raise BadInput(f"{name} is conditioned on a response. Give it to `design --model`.")
    if given.symmetry not in (None, metadata.symmetry):
        raise BadInput(
            f"{name} makes cells with {metadata.symmetry} symmetry. "
            "Leave out --model or --symmetry."
        )
    metadata.check_size(given.size, name)
    return generator


def _shipped_model(size: int, given: SampleOptions) -> Path | None:
    kind = "unconditional" if given.cell_class is None else "conditional"
    if str(given.cell_class).strip().casefold() in CATEGORY_NAMES:
        kind = "categories"
    path = MODELS / f"ees{size}-{kind}.onnx"
    return path if given.symmetry in _SQUARE and path.exists() else None


def _may_be(condition: str, wanted: str | None) -> bool:
    """Whether one is a category and the other its class."""
    kinds = {name: CLASS_NAMES[index] for name, index in CLASS_OF_CATEGORY.items()}
    return wanted is not None and (kinds.get(condition) == wanted or kinds.get(wanted) == condition)
