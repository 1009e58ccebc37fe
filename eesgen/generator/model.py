"""A generator file, opened and run with onnxruntime."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from eesgen.cells.space import Codes
from eesgen.errors import BadInput
from eesgen.files import MODELS, PathLike
from eesgen.generator.metadata import CELL_OUTPUTS, Metadata
from eesgen.options import path

Floats = NDArray[np.float32]

MAX_FILE_BYTES = 1 << 30
# A noise for each of 64×64 pixels, and some to pick among several generators.
MAX_INPUT_WIDTH = 4100
# Few enough rows that a layer's activations stay in the processor's cache.
_ROWS_PER_RUN = 1024
# Few enough that the logits of the largest cells fit in memory.
_ROWS_AT_ONCE = 16 * _ROWS_PER_RUN
_MOST_THREADS = 8
PRIVATE_SUFFIX = ".private-codes"


class Draws(Protocol):
    """Anything that gives logits for fresh noise: a generator file, or a network in training."""

    def draw(
        self, random: np.random.Generator, count: int, condition: Floats | None = None
    ) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Generator:
    name: str
    sha256: str
    metadata: Metadata
    latent: int
    condition_width: int
    session: onnxruntime.InferenceSession = field(repr=False)
    content: bytes = field(repr=False)
    path: Path | None = field(default=None, kw_only=True)

    def run(self, noise: Floats, condition: Floats | None = None) -> Floats:
        """(batch, latent) and, if conditional, (batch, width) -> the logits."""
        inputs = {"noise": noise} | ({} if condition is None else {"condition": condition})
        try:
            logits: Floats = self.session.run(["logits"], inputs)[0]
        # onnxruntime's errors share no base but Exception.
        except Exception as error:
            raise BadInput(f"{self.name} can't be run: {_first_line(error)}") from None
        if len(logits) != len(noise) or not np.isfinite(logits).all():
            raise BadInput(
                f"{self.name} is damaged: it gives no finite row of logits for each noise."
            )
        return logits

    def draw(
        self, random: np.random.Generator, count: int, condition: Floats | None = None
    ) -> Floats:
        """The logits for fresh noise. Each core takes whole rows, as a scan's steps are small."""
        runs = []
        with ThreadPoolExecutor(min(_usable_cores(), _MOST_THREADS)) as pool:
            for start in range(0, count, _ROWS_PER_RUN):
                stop = min(start + _ROWS_PER_RUN, count)
                noise = random.standard_normal((stop - start, self.latent), np.float32)
                given = None if condition is None else condition[start:stop]
                runs.append(pool.submit(self.run, noise, given))
        return np.concatenate([run.result() for run in runs])

    @property
    def files(self) -> list[Path]:
        """Those that it was read from."""
        return [self.path, self.path.with_suffix(PRIVATE_SUFFIX)] if self.path else []

    @property
    def remarks(self) -> list[str]:
        """What a user of its designs should be told."""
        if not self.metadata.lacks_codes:
            return []
        return [
            f"{self.name} was trained on private designs, which can't be excluded: their codes "
            f"belong in a {PRIVATE_SUFFIX} file beside it. Name those that you have with --known."
        ]

    def one_hot(self, classes: NDArray[np.integer] | None) -> Floats | None:
        """(batch,) indices into `metadata.classes` -> the condition."""
        return None if classes is None else np.eye(self.condition_width, dtype=np.float32)[classes]


def load_generator(model: PathLike | Generator) -> Generator:
    """From a file, or from the name of a shipped generator such as `ees9-conditional`."""
    if isinstance(model, Generator):
        return model
    file = _model_file(path(model, "model"))
    if file.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{file} is past a generator's limit of {MAX_FILE_BYTES >> 30} GiB.")
    try:
        generator = open_generator(file.read_bytes(), str(file))
    except OSError as error:
        raise BadInput(f"Can't read {file}: {error.strerror}.") from None
    return replace(generator, metadata=_with_private_codes(generator, file), path=file)


def _model_file(given: Path) -> Path:
    """A file of that name comes first. `models/NAME.onnx` is how a checkout spells a name."""
    if given.is_file():
        return given
    shipped = {file.stem: file for file in sorted(MODELS.glob("*.onnx"))}
    name = given.name.casefold().removesuffix(".onnx")
    if name in shipped and given.parent in (Path(), Path("models")):
        return shipped[name]
    raise BadInput(
        f"There is no model file {given}. `eesgen train` writes DIR/generator.onnx, and these "
        f"are taken by name: {', '.join(shipped)}."
    )


def model_option(value: Any, name: str) -> Generator | Path | str:
    """The reader of an option that takes a generator, its file, or a word for one."""
    return value if isinstance(value, Generator | str) else path(value, name)


def save_generator(generator: Generator, file: Path) -> None:
    """A private training set goes in a file beside it, so that the generator can be shared."""
    file.write_bytes(generator.content)
    metadata = generator.metadata
    if metadata.private and metadata.training_codes is not None:
        with file.with_suffix(PRIVATE_SUFFIX).open("wb") as stream:
            np.savez(
                stream,
                codes=metadata.training_codes,
                lacks_codes=metadata.lacks_codes,
                generator_sha256=generator.sha256,
            )


def _with_private_codes(generator: Generator, file: Path) -> Metadata:
    beside = file.with_suffix(PRIVATE_SUFFIX)
    if not generator.metadata.private or not beside.is_file():
        return generator.metadata
    try:
        with beside.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            if str(stored["generator_sha256"]) != generator.sha256:
                raise BadInput(f"{beside} belongs to another generator than {file}. Move it away.")
            codes = np.asarray(stored["codes"], generator.metadata.code_type)
            lacking = bool(stored["lacks_codes"])
    except BadInput:
        raise
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, TypeError):
        raise BadInput(f"{beside} is damaged. Use a whole copy, or move it away.") from None
    return replace(generator.metadata, training_codes=codes, lacks_codes=lacking)


def open_generator(content: bytes, name: str) -> Generator:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # No file can lie under the null device, so a model can't name one as its weights.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    try:
        session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        text = session.get_modelmeta().custom_metadata_map
    except Exception:
        raise BadInput(
            f"{name} is damaged, or is no self-contained ONNX file. Use a whole copy."
        ) from None
    metadata = Metadata.from_text(text, name)
    latent, width = _input_widths(session, metadata, name)
    sha256 = hashlib.sha256(content).hexdigest()
    return Generator(name, sha256, metadata, latent, width, session, content)


def _usable_cores() -> int:
    """Those that a container or job is given, which may be fewer than the host's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def logits_to_codes(logits: Floats, metadata: Metadata) -> tuple[Codes, NDArray[np.bool_]]:
    """The cells' codes, and which are symmetric.

    A quadrant need not mirror in its diagonal. Its code is then that of the upper triangle.
    """
    if metadata.output not in CELL_OUTPUTS:
        raise BadInput(f"This generator makes {metadata.output} data, not cells.")
    space, metal = metadata.space, (logits > 0).reshape(len(logits), -1)
    is_bits, quadrant = metadata.output != "quadrant", space.bit_of_quadrant
    if metal.shape[1] != (space.bit_count if is_bits else quadrant.size):
        raise BadInput(f"The generator is damaged: its output doesn't fit {space.grid} cells.")
    if is_bits:
        return space.key(metal), np.ones(len(metal), np.bool_)
    bits = metal[:, space.place_in_quadrant]
    return space.key(bits), (bits[:, quadrant.ravel()] == metal).all(1)


def draw_cells(
    source: Draws, random: np.random.Generator, asked: NDArray[np.integer], metadata: Metadata
) -> tuple[Codes, NDArray[np.bool_]]:
    """As `logits_to_codes`, for one draw of each `asked` class, if the generator has classes."""
    one_hot, parts = np.eye(len(metadata.classes), dtype=np.float32), []
    for start in range(0, len(asked), _ROWS_AT_ONCE):
        part = asked[start : start + _ROWS_AT_ONCE]
        condition = one_hot[part] if metadata.condition == "classes" else None
        parts.append(logits_to_codes(source.draw(random, len(part), condition), metadata))
    codes, symmetric = map(np.concatenate, zip(*parts, strict=True))
    return codes, symmetric


def _input_widths(
    session: onnxruntime.InferenceSession, metadata: Metadata, name: str
) -> tuple[int, int]:
    shapes = {entry.name: entry.shape for entry in session.get_inputs()}
    widths = {
        name: shape[1]
        for name, shape in shapes.items()
        if len(shape) == 2 and isinstance(shape[1], int) and 0 < shape[1] <= MAX_INPUT_WIDTH
    }
    expected = {"noise"} if metadata.condition == "none" else {"noise", "condition"}
    if not shapes.keys() == widths.keys() == expected or (
        metadata.condition == "classes" and widths["condition"] != len(metadata.classes)
    ):
        raise BadInput(f"{name} is no eesgen generator: its inputs don't match its metadata.")
    return widths["noise"], widths.get("condition", 0)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
