"""The feed-forward VARGAN's figures in tables 2 to 5 of Mohammadjafari, Cevik and Basar (2021)."""

from collections.abc import Mapping

from eesgen.generator.metadata import Metadata

# The 9×9 "Modes" are printed under each other's heading: 14,793 HP cells don't exist.
_FIGURES: Mapping[tuple[str, str], Mapping[str, float]] = {
    ("ees9", "none"): {
        "distinct HP": 6388,
        "distinct LP": 14793,
        "distinct": 21181,
        "share HP": 0.2945,
        "share LP": 0.7015,
        "KL": 0.0006,
    },
    ("ees9", "classes"): {
        "modes HP": 6083,
        "modes LP": 11338,
        "accuracy HP": 0.9576,
        "accuracy LP": 0.9789,
        "KL": 0.07266,
    },
    ("ees19", "none"): {
        "distinct HP": 13534,
        "distinct LP": 5204,
        "distinct": 18738,
        "share HP": 0.2784,
        "share LP": 0.7155,
        "KL": 0.11176,
    },
    ("ees19", "classes"): {
        "modes HP": 7628,
        "modes LP": 2896,
        "accuracy HP": 0.1296,
        "accuracy LP": 0.6807,
        "KL": 0.4321,
    },
    ("ring", "none"): {"modes": 4.8, "high quality": 0.71, "KL": 1.05},
    ("grid25", "none"): {"modes": 25, "high quality": 0.80, "KL": 0.16},
    ("grid36", "none"): {"modes": 36, "high quality": 0.73, "KL": 0.05},
    ("stacked-mnist", "none"): {"modes": 999, "KL": 0.24},
}


def published_figures(data: str, metadata: Metadata) -> dict[str, float]:
    """Empty where the paper has no such experiment."""
    comparable = metadata.condition == "none" or metadata.scheme == "rule"
    comparable &= (metadata.corners, metadata.symmetry) == ("open", "square")
    return dict(_FIGURES.get((data, metadata.condition), {})) if comparable else {}
