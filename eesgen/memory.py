"""How much more memory this process may take, under whatever caps it runs."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from eesgen.errors import BadInput

# Asking the system would take longer than work of this size.
_TRIFLE_BYTES = 1 << 25


def require_memory(needed_bytes: int, what: str, cure: str) -> None:
    if needed_bytes > _TRIFLE_BYTES and needed_bytes > (free := free_bytes()):
        raise BadInput(
            f"Too large: {what} needs about {needed_bytes / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB are free. {cure}"
        )


def free_bytes() -> int:
    """The machine's free memory, or less under a container's, a batch job's or `ulimit`'s cap."""
    import psutil

    free = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        free += [cap - used.rss for cap in cgroup_caps(Path("/"))]
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                free.append(cap - taken)
    return max(int(min(free)), 0)


@cache
def cgroup_caps(root: Path) -> list[int]:
    """Those of this process's control group and of all above it, in versions 1 and 2."""
    files = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
    caps = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in files:
                mount, name = files[controller]
                own = PurePosixPath(group.lstrip("/"))
                for level in (own, *own.parents):
                    # A container sees only the top level, and "max" means no cap.
                    with suppress(OSError, ValueError):
                        caps.append(
                            int((root / "sys/fs/cgroup" / mount / level / name).read_text())
                        )
    return caps
