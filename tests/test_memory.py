from pathlib import Path

import pytest

from eesgen import memory


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "500000000"}),
        ("0::/", {"memory.max": "500000000"}),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/a:b", {"memory/memory.limit_in_bytes": "500000000"}),
    ],
    ids=["batch job", "container", "version 1"],
)
def test_the_cap_of_a_control_group_is_found(membership, files, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert memory.cgroup_caps(tmp_path) == [500_000_000]


def test_a_cap_counts_less_what_is_in_use(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_caps", lambda root: [10**15, 10**7])
    assert memory.free_bytes() == 0
