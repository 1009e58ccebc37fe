"""A command that is stopped midway damages nothing, and leaves nothing that passes for whole."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LONG_COMMANDS = {
    "sample": "--size 19 -n 50000000",
    "design": "--size 19 --stop 5-45GHz:60dB --period 3mm --budget 100000",
}
# Says when the imports are over, after which a signal is the command's to handle.
PROGRAM = """
import sys
from eesgen.cli.main import main
__import__("eesgen.api." + sys.argv[1])
print(flush=True)
sys.exit(main())
"""


@pytest.mark.parametrize("command", LONG_COMMANDS)
@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_stopped_command_changes_nothing(command, stop):
    Path("mine.h5").write_text("precious")
    words = [command, *LONG_COMMANDS[command].split(), "-o", "mine.h5", "--force"]
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        time.sleep(random.Random(f"{command}{stop}").uniform(0.5, 1.5))
        process.send_signal(stop)
        try:
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    visible = set(Path().glob("[!.]*")) - {Path("mine.h5.partial")}
    assert [path.read_text() for path in visible] == ["precious"]
    if stop == signal.SIGKILL:
        assert process.returncode == -stop
    else:
        assert (process.returncode, len(list(Path().iterdir()))) == (130, 1)
        assert errors == "eesgen: Interrupted. No existing file was changed.\n"
