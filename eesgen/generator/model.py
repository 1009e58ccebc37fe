"""A generator file, opened and run with onnxruntime."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from eesgen.cells import octant
from eesgen.cells.octant import Codes
from eesgen.errors import BadInput
from eesgen.files import PathLike
from eesgen.generator.metadata import CELL_OUTPUTS, Metadata

Floats = NDArray[np.float32]

MAX_FILE_BYTES = 1 << 30
MAX_INPUT_WIDTH = 4096
# Few enough rows that a layer's activations stay in the processor's cache.
_ROWS_PER_RUN = 2048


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

    def run(self, noise: Floats, condition: Floats | None = None) -> Floats:
        """(batch, latent) and, if conditional, (batch, width) -> the logits."""
        inputs = {"noise": noise} | ({} if condition is None else {"condition": condition})
        pieces = []
        for start in range(0, len(noise), _ROWS_PER_RUN):
            rows = {name: array[start : start + _ROWS_PER_RUN] for name, array in inputs.items()}
            try:
                pieces.append(self.session.run(["logits"], rows)[0])
            # onnxruntime's errors share no base but Exception.
            except Exception as error:
                raise BadInput(f"{self.name} can't be run: {_first_line(error)}") from None
        logits = np.concatenate(pieces)
        if len(logits) != len(noise) or not np.isfinite(logits).all():
            raise BadInput(
                f"{self.name} is damaged: it gives no finite row of logits for each noise."
            )
        return logits

    def draw(
        self, random: np.random.Generator, count: int, condition: Floats | None = None
    ) -> Floats:
        """The logits for fresh noise."""
        return self.run(random.standard_normal((count, self.latent), np.float32), condition)

    def one_hot(self, classes: NDArray[np.integer] | None) -> Floats | None:
        """(batch,) indices into `metadata.classes` -> the condition."""
        return None if classes is None else np.eye(self.condition_width, dtype=np.float32)[classes]


def load_generator(model: PathLike | Generator) -> Generator:
    if isinstance(model, Generator):
        return model
    file = Path(model)
    if not file.is_file():
        raise BadInput(f"There is no model file {file}. `eesgen train` writes DIR/generator.onnx.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{file} is past a generator's limit of {MAX_FILE_BYTES >> 30} GiB.")
    try:
        return open_generator(file.read_bytes(), str(file))
    except OSError as error:
        raise BadInput(f"Can't read {file}: {error.strerror}.") from None


def open_generator(content: bytes, name: str) -> Generator:
    options = onnxruntime.SessionOptions()
    # Its own choice counts the host's cores, not those that a container or job is given.
    options.intra_op_num_threads = min(usable_cores(), 8)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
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


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def logits_to_codes(logits: Floats, metadata: Metadata) -> tuple[Codes, NDArray[np.bool_]]:
    """The cells' codes, and which are symmetric: a quadrant need not mirror in its diagonal."""
    if metadata.output not in CELL_OUTPUTS:
        raise BadInput(f"This generator makes {metadata.output} data, not cells.")
    size = metadata.size
    octant.check_size(size)
    side, metal = octant.quadrant_side(size), (logits > 0).reshape(len(logits), -1)
    if metal.shape[1] != (octant.bit_count(size) if metadata.output == "octant" else side * side):
        raise BadInput(f"The generator is damaged: its output doesn't fit {size}×{size} cells.")
    if metadata.output == "octant":
        return octant.bits_to_codes(metal), np.ones(len(metal), np.bool_)
    mirror = octant.edge_distances(size)
    return octant.encode(metal.reshape(-1, side, side)[:, mirror][:, :, mirror].astype(np.uint8))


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
