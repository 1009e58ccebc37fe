"""What a generator's ONNX file says about itself."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eesgen import __version__
from eesgen.cells.geometry import corner_rule
from eesgen.cells.space import LARGEST_CODED, SYMMETRIES, CellSpace, Codes
from eesgen.errors import BadInput, check_range, check_version, choose

# Version 1 has only square symmetry at odd sizes up to 19×19, and is still written for that.
FORMAT_VERSION = 2
CELL_OUTPUTS = ("octant", "quadrant", "bits")
OUTPUTS = (*CELL_OUTPUTS, "points", "image")
CONDITIONS = ("none", "classes", "response")
# What the names in `classes` are: the exact rule's, the eight categories, or a user's own.
SCHEMES = ("rule", "categories", "labels")

_WHOLE_SPACE = "all"


@dataclass(frozen=True, eq=False)
class Metadata:
    """`training_codes` is None where the training set was the whole search space.

    Those that are `private` stay out of the file. `lacks_codes` says that some weren't at hand.
    `size` counts a cell's columns, and its rows too unless `rows` does.
    """

    size: int
    output: str
    condition: str = "none"
    classes: tuple[str, ...] = ()
    scheme: str = "rule"
    corners: str = "open"
    class_shares: tuple[float, ...] = ()
    response: Mapping[str, Any] = field(default_factory=dict)
    recipe: Mapping[str, Any] = field(default_factory=dict)
    quality: Mapping[str, Any] = field(default_factory=dict)
    training_codes: Codes | None = field(default_factory=lambda: np.empty(0, np.uint64))
    private: bool = False
    lacks_codes: bool = False
    symmetry: str = "square"
    rows: int | None = None

    @cached_property
    def space(self) -> CellSpace:
        """Of a generator of cells."""
        shape = (self.size if self.rows is None else self.rows, self.size)
        for side in shape:
            check_range("The size of a generator's cells", side, 1, LARGEST_CODED)
        return CellSpace(shape, self.symmetry, corners=self.corners)

    @property
    def code_type(self) -> np.dtype[Any]:
        return self.space.of_numbers([]).dtype if self.output in CELL_OUTPUTS else np.dtype("<u8")

    def check_size(self, wanted: int | None, model: object) -> None:
        if wanted is not None and self.space.shape != (wanted, wanted):
            raise BadInput(f"{model} makes {self.space.grid} cells. Leave out --size {wanted}.")

    def to_text(self) -> dict[str, str]:
        codes = np.empty(0, np.uint64) if self.private else self.training_codes
        as_json = ("classes", "class_shares", "response", "recipe", "quality")
        is_later = self.output in CELL_OUTPUTS and not self.space.is_octant
        return {
            "format_version": str(FORMAT_VERSION if is_later else 1),
            "eesgen_version": __version__,
            "size": str(self.size),
            "output": self.output,
            "condition": self.condition,
            "scheme": self.scheme,
            "corners": self.corners,
            **{name: json.dumps(getattr(self, name)) for name in as_json},
            "training_codes": _WHOLE_SPACE
            if codes is None
            else base64.b64encode(np.unique(codes).tobytes()).decode(),
            **({"symmetry": self.symmetry} if is_later else {}),
            **({} if self.rows is None else {"rows": str(self.rows)}),
            **({"training_set": "private"} if self.private else {}),
        }

    @classmethod
    def from_text(cls, text: Mapping[str, str], file_name: str) -> "Metadata":
        with _naming_damage(file_name):
            version = int(text["format_version"])
        check_version(file_name, version, FORMAT_VERSION)
        with _naming_damage(file_name):
            return cls._parse(text)

    @classmethod
    def _parse(cls, text: Mapping[str, str]) -> "Metadata":
        classes = tuple(map(str, json.loads(text.get("classes", "[]"))))
        codes = text.get("training_codes", "")
        is_private = text.get("training_set") == "private"
        usual_scheme = "rule" if set(classes) <= {"LP", "HP"} else "labels"
        found = cls(
            size=int(text["size"]),
            output=choose("output", text["output"], OUTPUTS),
            condition=choose("condition", text["condition"], CONDITIONS),
            classes=classes,
            scheme=choose("scheme", text.get("scheme", usual_scheme), SCHEMES),
            corners=corner_rule(text.get("corners", "open")),
            class_shares=tuple(map(float, json.loads(text.get("class_shares", "[]")))),
            response=dict(json.loads(text.get("response", "{}"))),
            recipe=dict(json.loads(text.get("recipe", "{}"))),
            quality=dict(json.loads(text.get("quality", "{}"))),
            private=is_private,
            lacks_codes=is_private,
            symmetry=choose("symmetry", text.get("symmetry", "square"), SYMMETRIES),
            rows=int(text["rows"]) if "rows" in text else None,
        )
        if codes == _WHOLE_SPACE:
            return replace(found, training_codes=None)
        packed = base64.b64decode(codes, validate=True)
        return replace(found, training_codes=np.frombuffer(packed, found.code_type))


@contextmanager
def _naming_damage(file_name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as missing:
        raise BadInput(
            f"{file_name} is an ONNX file, but no eesgen generator: its metadata lacks "
            f"{missing}. Use one that `eesgen train` wrote."
        ) from None
    except (ValueError, TypeError) as error:
        raise BadInput(f"The metadata of {file_name} is damaged: {error}") from None
