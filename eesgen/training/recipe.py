"""Every setting of a training run, and the tables of defaults. Nothing here needs torch."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from eesgen.errors import BadInput, check_range, choose

ARCHITECTURES = ("compact", "scan", "families", "ff", "conv")
PRESETS = ("tuned", "paper")
PRIORS = ("none", "mmc")


@dataclass(frozen=True)
class Recipe:
    """docs/train.md explains each setting. The defaults here are those that the tables share."""

    method: str = "vargan"
    arch: str = "compact"
    preset: str = "tuned"
    loss: str = "standard"
    prior: str = "none"
    steps: int = 10_000
    batch: int = 256
    latent: int = 0
    generator_widths: tuple[int, ...] = (128, 128, 128)
    critic_widths: tuple[int, ...] = (128, 128, 128)
    dropout: float = 0.0
    wavenumber: float = 0.0
    rate: float = 1e-3
    critic_rate: float = 2e-3
    final_rate_share: float = 0.02
    beta1: float = 0.5
    beta2: float = 0.99
    averaging: float = 0.995
    skip: bool = False
    codebook_bits: int = 0
    signs: bool = False
    mirror: bool = True
    sharpness: float = 3.0
    balance: bool = True
    wrong_label_weight: float = 0.0
    guide_weight: float = 2.0
    guide_margin: float = 0.2
    mean_weight: float = 0.0
    gradient_weight: float = 1.0
    group_rows: int = 32
    varnet: str = "distances"
    varnet_weight: float = 0.05
    mcr: str = "early"
    mcr_l: float = 1.0
    mcr_s1: float = 10.0
    mcr_s2: float = 5.0
    encoder_steps: int = 2550
    anchor_weight: float = 1.0
    anchor_threshold: float = 0.0
    batch_norm: bool = False
    first_dropout: float = 0.0
    unit_pixels: bool = False
    padding: bool = True
    bfloat16: bool = False
    lane_state: int = 4
    scan_width: int = 48
    link_weight: float = 0.05
    solved_rounds: int = 0
    solved_draws: int = 512
    quadrant: bool = False
    fresh_noise: bool = False
    families: int = 1024
    targets: int = 8192

    def record(self) -> dict[str, Any]:
        """Without the later settings that are at their defaults, as earlier releases stored it."""
        unused = [name for name in _LATER if getattr(self, name) == getattr(Recipe, name)]
        return {name: value for name, value in asdict(self).items() if name not in unused}


_NAMES = [field.name for field in fields(Recipe)]
# Release 0.3 lacked these. At its default, each does what that release did.
_LATER = _NAMES[_NAMES.index("batch_norm") :]
# Any other setting is about a GAN, and so asks for one.
_WITHOUT_ADVERSARY = {
    *("lane_state", "scan_width", "link_weight"),
    *("steps", "batch", "rate", "final_rate_share", "beta1", "beta2", "averaging", "balance"),
}

_FF = {
    "generator_widths": (512, 1024, 2048, 4096),
    "critic_widths": (2048, 1024, 512),
    "dropout": 0.3,
}
_CELL_CONV = {"generator_widths": (256, 256, 128), "critic_widths": (64, 128, 256)}
_IMAGE_CONV = {"generator_widths": (512, 256, 128, 64), "critic_widths": (64, 128, 256, 512)}
_SCAN = {"method": "likelihood", "batch": 128, "rate": 6e-3, "beta1": 0.9, "guide_weight": 0.0}
_LARGE = {"latent": 100, "rate": 2e-4, "critic_rate": 2e-4}

# By kind of data and architecture. The large networks are the VARGAN paper's tables 7 to 9.
NETWORKS: Mapping[tuple[str, str], Mapping[str, Any]] = {
    ("small cells", "compact"): {"skip": True, "guide_weight": 2.5},
    ("large cells", "compact"): {
        "skip": True,
        "generator_widths": (256, 256, 256),
        "critic_widths": (128, 128),
        "steps": 15_000,
        "critic_rate": 4e-3,
        "sharpness": 2.0,
        "guide_weight": 18.0,
        "guide_margin": 0.3,
        "mean_weight": 3.0,
        "varnet_weight": 0.5,
    },
    ("points", "compact"): {
        "steps": 5000,
        "latent": 10,
        "wavenumber": 8.0,
        "signs": True,
        "batch": 128,
        "loss": "r3gan",
        "gradient_weight": 0.01,
        "rate": 3e-3,
        "critic_rate": 5e-3,
        "beta1": 0.0,
    },
    ("image", "compact"): {
        "steps": 6000,
        "latent": 100,
        "batch": 128,
        "generator_widths": (256, 128, 64),
        "critic_widths": (64, 128, 256),
        "loss": "r3gan",
        "critic_rate": 1e-3,
        "beta1": 0.0,
    },
    ("small cells", "scan"): {**_SCAN, "steps": 3000, "scan_width": 32},
    ("large cells", "scan"): {**_SCAN, "steps": 5000},
    ("targets", "families"): {
        "steps": 6000,
        "batch": 64,
        "generator_widths": (256, 256, 256),
        "critic_widths": (64, 64),
        "rate": 3e-3,
        "final_rate_share": 0.1,
        "beta1": 0.9,
        "averaging": 0.98,
        "sharpness": 2.0,
        "guide_weight": 10.0,
        "varnet_weight": 20.0,
        "solved_rounds": 24,
    },
    ("small cells", "ff"): {**_FF, **_LARGE, "rate": 5e-5, "critic_rate": 4e-3},
    ("large cells", "ff"): {**_FF, **_LARGE, "rate": 5e-5},
    ("points", "ff"): {**_FF, **_LARGE, "latent": 128, "batch": 128},
    ("image", "ff"): {**_FF, **_LARGE, "batch": 128},
    ("small cells", "conv"): {**_CELL_CONV, **_LARGE},
    ("large cells", "conv"): {**_CELL_CONV, **_LARGE},
    ("image", "conv"): {**_IMAGE_CONV, **_LARGE, "batch": 128},
}

_PAPER: Mapping[str, Any] = {
    "rate": 2e-4,
    "critic_rate": 2e-4,
    "beta1": 0.5,
    "mirror": False,
    "codebook_bits": 0,
    "solved_rounds": 0,
    "final_rate_share": 1.0,
    "beta2": 0.999,
    "averaging": 0.0,
    "sharpness": 0.0,
    "balance": False,
    "wrong_label_weight": 0.0,
    "guide_weight": 0.0,
    "mean_weight": 0.0,
    "varnet": "packed",
    "varnet_weight": 1.0,
}
# Where the authors' code differs from their text, or says more, it is followed.
_CODED_CELLS = {
    "unit_pixels": True,
    "mcr_s2": 10.0,
    "batch_norm": True,
    "beta1": 0.9,
    "fresh_noise": True,
}
_CODED_FF = _CODED_CELLS | {
    "generator_widths": (512, 1024, 2048),
    "first_dropout": 0.3,
    "quadrant": True,
}
_AUTHORS_CODE: Mapping[tuple[str, str], Mapping[str, Any]] = {
    ("small cells", "ff"): _CODED_FF,
    ("large cells", "ff"): _CODED_FF,
    ("small cells", "conv"): {
        **_CODED_CELLS,
        "generator_widths": (128, 64),
        "critic_widths": (64, 128),
    },
    ("large cells", "conv"): {**_CODED_CELLS, **_IMAGE_CONV, "padding": False},
}
# By kind of data: the published epochs and batch.
_PAPER_BUDGETS = {
    "small cells": (400, 512),
    "large cells": (400, 512),
    "points": (50, 128),
    "image": (30, 128),
}

_LIMITS: Mapping[str, tuple[float, float]] = {
    "steps": (1, 100_000_000),
    "batch": (8, 4096),
    "latent": (0, 4000),
    "codebook_bits": (0, 14),
    "group_rows": (2, 4096),
    "encoder_steps": (1, 100_000_000),
    "generator_widths": (1, 8192),
    "critic_widths": (1, 8192),
    "solved_rounds": (0, 100),
    "solved_draws": (1, 10_000),
    "families": (16, 8192),
    "targets": (64, 100_000),
    "lane_state": (3, 64),
    "scan_width": (1, 1024),
    "dropout": (0, 0.9),
    "first_dropout": (0, 0.9),
    "beta1": (0, 0.9999),
    "beta2": (0, 0.9999),
    "averaging": (0, 0.9999),
    "final_rate_share": (0, 1),
    "mcr_l": (0, 1),
    "rate": (0, 1),
    "critic_rate": (0, 1),
}
_USUAL_LIMITS = (0, 1_000_000)
_MAX_LAYERS = 8


def resolve_recipe(
    kind: str, rows: int, given: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Recipe:
    """In rising rank: the defaults of the network and the data, the preset, and what was given.

    The data's defaults for a scan stand apart, under "scan".
    """
    settings = {_known(name): value for name, value in given.items() if value is not None}
    preset = choose("preset", settings.get("preset", "tuned"), PRESETS)
    usual = defaults.get("arch", "compact")
    if usual == "scan" and not settings.keys() <= _WITHOUT_ADVERSARY:
        usual = "compact"
    if str(settings.get("method")).lower() == "likelihood":
        usual = "scan"
    arch = choose(
        "architecture", settings.get("arch", "ff" if preset == "paper" else usual), ARCHITECTURES
    )
    if (kind, arch) not in NETWORKS or (preset == "paper" and arch not in ("ff", "conv")):
        raise BadInput(f"There is no {preset} {arch} network for {kind}. Use --arch ff.")
    network, defaults = NETWORKS[kind, arch], dict(defaults)
    for_scan = defaults.pop("scan", {})
    # The data's defaults were tuned on the compact networks, and leave the paper's as they are.
    recipe = Recipe(**({**network, **defaults} if arch == "compact" else {**defaults, **network}))
    if arch == "scan":
        recipe = replace(recipe, **for_scan)
    if preset == "paper":
        epochs, batch = _PAPER_BUDGETS[kind]
        budget: dict[str, Any] = {
            "batch": batch,
            "group_rows": batch,
            "steps": epochs * math.ceil(rows / batch),
        }
        recipe = replace(recipe, **{**_PAPER, **budget, **_AUTHORS_CODE.get((kind, arch), {})})
    settings |= {"preset": preset, "arch": arch}
    settings["prior"] = choose("prior", settings.get("prior", "none"), PRIORS)
    recipe = replace(recipe, **{name: _checked(name, value) for name, value in settings.items()})
    recipe = replace(recipe, group_rows=math.gcd(recipe.group_rows, recipe.batch))
    if recipe.batch % 8:
        raise BadInput(f"The batch must be a multiple of 8, not {recipe.batch}.")
    return recipe


def _known(name: str) -> str:
    return choose("setting", name.replace("-", "_"), _NAMES)


def _checked(name: str, value: Any) -> Any:
    """`value` in the type of the setting's default, read from text if need be."""
    default = getattr(Recipe, name)
    if isinstance(default, str):
        return str(value).lower()
    try:
        if isinstance(value, str):
            value = json.loads(f"[{value}]" if isinstance(default, tuple) else value.lower())
        numbers = list(value) if isinstance(default, tuple) else [value]
        kind = int if isinstance(default, tuple) else type(default)
        if not 1 <= len(numbers) <= _MAX_LAYERS or any(kind(one) != one for one in numbers):
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        example = json.dumps(default).strip("[]").replace(" ", "")
        raise BadInput(f"Can't read {value!r} as {name}. Write it like {name}={example}.") from None
    for number in numbers:
        check_range(
            name, float(number) if kind is bool else number, *_LIMITS.get(name, _USUAL_LIMITS)
        )
    return tuple(map(int, numbers)) if isinstance(default, tuple) else kind(value)
