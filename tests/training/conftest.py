from dataclasses import replace

import pytest

from eesgen.training.losses import LOSSES


@pytest.fixture
def broken_loss(monkeypatch):
    """Adds `--loss broken`, whose gradient is NaN."""
    broken = replace(
        LOSSES["standard"], generator=lambda real, fake: (-fake.square()).sqrt().mean()
    )
    monkeypatch.setitem(LOSSES, "broken", broken)
