"""`sample`: novel, checked designs from a generator."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eesgen.api.inputs import Designs
from eesgen.api.known import known_codes
from eesgen.cells import octant
from eesgen.cells.classes import CLASS_NAMES, classify_codes
from eesgen.cells.geometry import corner_rule
from eesgen.cells.space import LARGEST_LISTED
from eesgen.errors import BadInput, Unmet, check_range, choose
from eesgen.files import PathLike, check_output
from eesgen.formats.hdf5 import batch_writer, read_batch
from eesgen.generator.metadata import CELL_OUTPUTS, Metadata
from eesgen.generator.model import Generator, load_generator
from eesgen.records.batch import Batch, Source, concatenate
from eesgen.records.categories import CATEGORY_NAMES, CLASS_OF_CATEGORY
from eesgen.records.progress import Progress, silent
from eesgen.records.seeds import resolve_seed
from eesgen.records.shipped import MODELS
from eesgen.sampling.proposals import generator_proposer, uniform_proposer
from eesgen.sampling.sampler import Check, Found, Sampler
from eesgen.units import parse_length

MAX_DESIGNS = 100_000_000
MAX_IN_MEMORY = 5_000_000
MAX_SOLVED = 100_000
RULE_CLASSES = CLASS_NAMES[:2]


def sample(
    *,
    size: int | None = None,
    cell_class: str | None = None,
    n: int | str = 100,
    known: Designs | Iterable[Designs] = (),
    model: PathLike | None = None,
    seed: int | None = None,
    corners: str | None = None,
    period: str | None = None,
    min_feature: str | None = None,
    max_fill: float | None = None,
    islands: bool = True,
    corner_contacts: bool = True,
    lean: bool = False,
    output: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Batch:
    """`n` distinct designs (or "all") of a class that are neither known nor trained on.

    The class is HP, LP, one of the eight categories, or a label of the model.
    `min_feature` needs the `period`, which is then stored.
    `model` is an ONNX file or "uniform"; by default, the shipped generator for `size` (9).
    `attributes["sampling"]` of the result counts what was drawn and rejected. If the generator
    runs dry, `Unmet` is raised, and its `result` holds what was found.
    """
    if output is not None:
        check_output(output, force)
    seed = resolve_seed(seed)
    plan = _plan(size, cell_class, model, corners, period)
    sampler = _sampler(plan, known)
    if plan.category is not None:
        _require_category(sampler, plan)
    if min_feature is not None or max_fill is not None or not (islands and corner_contacts):
        _require_manufacture(sampler, plan, min_feature, max_fill, islands, corner_contacts)
    wanted, space = _count_wanted(n, plan, sampler, in_memory=output is None)
    summary: dict[str, Any] = {"requested": wanted, "written": 0, "from_list": 0, **space}

    def pieces() -> Iterator[Batch]:
        for found in sampler.find(wanted, np.random.default_rng(seed)):
            summary["written"] += len(found.codes)
            summary["from_list"] += len(found.codes) * found.from_list
            progress(summary["written"], wanted, "")
            yield _as_batch(found, plan)

    def attributes() -> dict[str, Any]:
        counts = {"drawn": sampler.drawn, "rejected": dict(sampler.rejected)}
        request = {"class": plan.wanted, "whole_space": plan.metadata.training_codes is None}
        hashed = {"model_sha256": plan.generator.sha256} if plan.generator else {}
        return {"seed": seed, **hashed, "sampling": summary | counts | request}

    if output is None:
        batch = concatenate(list(pieces())).with_attributes(**attributes())
    else:
        with batch_writer(output, force, lean) as writer:
            for piece in pieces():
                writer.append(piece)
            writer.attributes |= attributes()
            if not summary["written"]:
                raise Unmet(_ran_dry(0, wanted, sampler))
        batch = read_batch(output)
    if len(batch) < wanted:
        raise Unmet(_ran_dry(len(batch), wanted, sampler), batch)
    return batch


@dataclass(frozen=True)
class _Plan:
    """A request with its defaults filled in. No generator means random bits."""

    generator: Generator | None
    metadata: Metadata
    wanted: str | None
    corners: str
    period_m: float | None

    @property
    def category(self) -> int | None:
        """A user's label that is spelt like a category is still the user's."""
        own = self.metadata.scheme == "labels" and self.wanted in self.metadata.classes
        return (
            None if own or self.wanted not in CATEGORY_NAMES else CATEGORY_NAMES.index(self.wanted)
        )


def _plan(
    size: int | None,
    cell_class: str | None,
    model: PathLike | None,
    corners: str | None,
    period: str | None,
) -> _Plan:
    if size is not None:
        octant.check_size(size)
    if model == "uniform":
        generator, metadata = None, Metadata(size or 9, "octant")
    else:
        generator = load_generator(model or _shipped_model(size or 9, cell_class))
        metadata = generator.metadata
        if metadata.output not in CELL_OUTPUTS:
            raise BadInput(f"{model} makes {metadata.output} data, not cells. Use `evaluate`.")
        if metadata.condition == "response":
            raise BadInput(f"{model} is conditioned on a response. Give it to `design --model`.")
        if size not in (None, metadata.size):
            raise BadInput(f"{model} makes cells of size {metadata.size}. Leave out --size {size}.")
        octant.check_size(metadata.size)
    names = dict.fromkeys((*metadata.classes, *RULE_CLASSES, *CATEGORY_NAMES))
    wanted = None if cell_class is None else choose("class", cell_class, names)
    period_m = None if period is None else parse_length(period, "period")
    return _Plan(generator, metadata, wanted, corner_rule(corners or metadata.corners), period_m)


def _shipped_model(size: int, cell_class: str | None) -> PathLike:
    kind = "unconditional" if cell_class is None else "conditional"
    if str(cell_class).strip().casefold() in CATEGORY_NAMES:
        kind = "categories"
    path = MODELS / f"ees{size}-{kind}.onnx"
    if not path.exists():
        raise BadInput(
            f"No generator ships for size {size}, only for 9 and 19. Add --model uniform, "
            f"or make one with `eesgen train --size {size}`."
        )
    return path


def _sampler(plan: _Plan, known: Designs | Iterable[Designs]) -> Sampler:
    metadata, size = plan.metadata, plan.metadata.size
    excluded = known_codes(known, size)
    if metadata.training_codes is not None:
        excluded.add(metadata.training_codes)
    checks: dict[str, Check] = {}
    if plan.wanted in RULE_CLASSES:
        index = RULE_CLASSES.index(plan.wanted)
        checks["wrong class"] = lambda codes: classify_codes(codes, size, plan.corners) == index
    if plan.generator is None:
        return Sampler(size, uniform_proposer(size), checks, excluded)
    conditions = metadata.classes if metadata.condition == "classes" else ()
    asked = [
        number
        for number, name in enumerate(conditions)
        if name == plan.wanted or (plan.wanted not in conditions and _may_be(name, plan.wanted))
    ] or range(len(conditions))
    # The list can't say which of a user's labels a design has.
    may_list = metadata.scheme != "labels"
    return Sampler(size, generator_proposer(plan.generator, asked), checks, excluded, may_list)


def _may_be(condition: str, wanted: str | None) -> bool:
    """Whether one is a category and the other its class."""
    kinds = {name: CLASS_NAMES[index] for name, index in CLASS_OF_CATEGORY.items()}
    return wanted is not None and (kinds.get(condition) == wanted or kinds.get(wanted) == condition)


def _require_category(sampler: Sampler, plan: _Plan) -> None:
    from eesgen.sampling.reference import categories_of, is_tabled

    size, corners, of_class = sampler.size, plan.corners, CLASS_OF_CATEGORY[str(plan.wanted)]
    confirm: Mapping[str, Check] = {
        "wrong category": lambda codes: categories_of(codes, size, corners) == plan.category
    }
    sampler.checks = {"wrong class": lambda codes: classify_codes(codes, size, corners) == of_class}
    if is_tabled(size, corners):
        sampler.checks = {**sampler.checks, **confirm}
    else:
        sampler.solved_checks = confirm


def _require_manufacture(
    sampler: Sampler,
    plan: _Plan,
    min_feature: str | None,
    max_fill: float | None,
    islands: bool,
    corner_contacts: bool,
) -> None:
    from eesgen.sampling.manufacture import Manufacture

    rules, size = Manufacture.parse(min_feature, max_fill, islands, corner_contacts), sampler.size
    if rules.min_feature_m and plan.period_m is None:
        raise BadInput("--min-feature needs the size of a cell. Add it, like --period 4.5mm.")
    if not islands and (plan.wanted == "LP" or _may_be("LP", plan.wanted)):
        raise BadInput("All the metal of an LP cell is islands. Ask for HP, or drop --no-islands.")
    sampler.checks = {**sampler.checks, **rules.checks(size, plan.corners, plan.period_m)}
    if size > LARGEST_LISTED:
        sampler.propose = rules.mending(sampler.propose, size, plan.corners, plan.period_m)


def _count_wanted(
    n: int | str, plan: _Plan, sampler: Sampler, in_memory: bool
) -> tuple[int, dict[str, int]]:
    """How many designs to find and, for a listed space, how many it has and how many are known."""
    text = str(n).strip().lower()
    eligible = sampler.eligible
    if text != "all":
        try:
            wanted = int(text)
        except ValueError:
            raise BadInput(f"-n is a whole number such as 5000, or all; not {n!r}.") from None
        if sampler.solved_checks:
            check_range("Where the solver confirms each design, -n", wanted, 1, MAX_SOLVED)
        elif in_memory:
            check_range("Without output=, n", wanted, 1, MAX_IN_MEMORY)
        check_range("-n", wanted, 1, MAX_DESIGNS)
    if eligible is None:
        if text == "all":
            raise BadInput(
                f"-n all needs cells of at most {LARGEST_LISTED}×{LARGEST_LISTED} "
                "and a class that eesgen can check. Give a number."
            )
        return wanted, {}
    known = int(sampler.known.holds(eligible).sum())
    left = len(eligible) - known
    if not left or (text != "all" and wanted > left):
        kind = " ".join(filter(None, [f"{sampler.size}×{sampler.size}", plan.wanted, "designs"]))
        raise BadInput(
            f"Only {left:,} {kind} are left ({len(eligible):,} exist, {known:,} are known). "
            + (f"Ask for at most {left:,}, or -n all." if left else "Try a larger --size.")
        )
    return left if text == "all" else wanted, {"exist": len(eligible), "known": known}


def _as_batch(found: Found, plan: _Plan) -> Batch:
    drawn_from = Source.GENERATOR if plan.generator else Source.UNIFORM
    source = Source.LIST if found.from_list else drawn_from
    batch = Batch.from_codes(found.codes, plan.metadata.size, source, plan.corners)
    if plan.period_m is not None:
        batch = batch.with_columns({"period_m": np.full(len(batch), plan.period_m)})
    if plan.category is not None:
        batch = batch.with_columns({"category": np.full(len(batch), plan.category, np.uint8)})
        batch = batch.with_attributes(category_names=list(CATEGORY_NAMES))
    if plan.metadata.scheme == "labels" and found.asked is not None:
        return batch.with_columns({"label": found.asked}).with_attributes(
            label_names=list(plan.metadata.classes), label_verified=0
        )
    return batch


def _ran_dry(found: int, wanted: int, sampler: Sampler) -> str:
    reasons = ", ".join(f"{count:,} {why}" for why, count in sampler.rejected.most_common())
    return (
        f"The generator stopped finding new designs at {found:,} of {wanted:,} "
        f"(rejected: {reasons}). Relax any rule that rejects most; if the generator has "
        "collapsed, train it again, or use --model uniform."
    )
