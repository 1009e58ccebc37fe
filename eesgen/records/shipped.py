"""Where the generators and data sets that come with eesgen are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds models/ and data/ inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
DATA = _ROOT / "data"
