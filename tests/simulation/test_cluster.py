"""A real `dask scheduler` and two `dask worker` processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import ezdxf
import numpy as np
import pytest

import eesgen
from eesgen.batches.batch import Batch
from eesgen.simulation.workers import run_keyed

distributed = pytest.importorskip("distributed")

PHYSICS = {"period": "4.5mm", "substrate": "RO4003C:0.203mm", "freq": "1-50GHz"}
CELLS = Batch.from_codes(np.random.default_rng(5).integers(0, 2**15, 120, np.uint64), 9)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr("eesgen.simulation.plan._PIECE_SECONDS", 0.03)
    processes = []

    def start(*words):
        on_loopback = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *on_loopback],
                env={**os.environ, "PYTHONPATH": str(Path(eesgen.__file__).parents[1])},
                stderr=subprocess.DEVNULL,
            )
        )
        return processes[-1]

    try:
        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", str(file))
        workers = [
            start("worker", "--scheduler-file", str(file), "--nthreads", "1", "--no-nanny")
            for _ in range(2)
        ]
        while scheduler.poll() is None and not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_midway(process):
    def progress(done, total, status):
        if done > total / 4:
            process.kill()

    return progress


@pytest.mark.slow
def test_a_cluster_refines_a_stack_of_drawings_as_one_process_does(cluster):
    drawing = ezdxf.new(units=ezdxf.units.MM)
    drawing.modelspace().add_circle((0, 0), 1.7)
    drawing.saveas("disc.dxf")
    options = {"layers": ["sheet", "air:2mm", "sheet"], "period": "4.5mm", "freq": "30GHz"}
    local = eesgen.simulate(["disc.dxf", CELLS[:2]], **options, workers=1)
    remote = eesgen.simulate(["disc.dxf", CELLS[:2]], **options, scheduler=cluster.address)
    assert remote.names == local.names and remote.curves.findings.staircases
    np.testing.assert_array_equal(remote.s, local.s)


def test_a_cluster_gives_the_local_result_whatever_dies(run, cluster):
    local = eesgen.simulate(CELLS, **PHYSICS, workers=1, output="local.h5").s
    assert run(f"simulate local.h5 --scheduler {cluster.address} -o cluster.h5").status == 0
    np.testing.assert_array_equal(eesgen.load("cluster.h5").s, local)

    on_cluster = {**PHYSICS, "scheduler": cluster.address}
    survived = eesgen.simulate(CELLS, **on_cluster, progress=kill_midway(cluster.workers[0]))
    assert cluster.workers[0].wait(timeout=10) < 0
    np.testing.assert_array_equal(survived.s, local)

    with pytest.raises(eesgen.Unmet, match="went away"):
        eesgen.simulate(
            CELLS, **on_cluster, output="out.h5", progress=kill_midway(cluster.scheduler)
        )
    resumed = eesgen.simulate(CELLS, resume=True, output="out.h5", workers=1)
    np.testing.assert_array_equal(resumed.s, local)


def test_design_on_a_cluster_survives_a_killed_worker(cluster):
    request = {"stopbands": "28GHz:10dB", "period": "4.5mm", "n": 1, "budget": 64, "seed": 1}
    request |= {"substrate": "FR4:0.2mm"}
    kill = kill_midway(cluster.workers[0])
    remote = eesgen.design(**request, scheduler=cluster.address, progress=kill)
    assert cluster.workers[0].wait(timeout=10) < 0
    local = eesgen.design(**request, workers=1)
    np.testing.assert_array_equal(remote.codes, local.codes)
    np.testing.assert_array_equal(remote.column("margin_db"), local.column("margin_db"))


@pytest.mark.slow
def test_a_stack_is_designed_on_a_cluster_as_it_is_here_though_a_worker_is_killed(
    cluster, monkeypatch
):
    request = {"passbands": "9-11GHz:1dB", "stopbands": "20GHz:15dB", "seed": 1, "max_theta": 0}
    request |= {"layers": ["sheet", "RT5880:1-3mm", "sheet"], "stretch": True, "size": 3}

    def killing_amid_a_round(runner, tasks):
        for result in run_keyed(runner, tasks):
            cluster.workers[0].kill()
            yield result

    monkeypatch.setattr("eesgen.simulation.journal.run_keyed", killing_amid_a_round)
    remote = eesgen.design(**request, process="ideal", scheduler=cluster.address)
    assert cluster.workers[0].wait(timeout=10) < 0
    local = eesgen.design(**request, process="ideal", workers=1)
    assert remote.names == local.names
    np.testing.assert_array_equal(remote.column("margin_db"), local.column("margin_db"))


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr("eesgen.simulation.workers.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf, pytest.raises(eesgen.BadInput, match="dask scheduler"):
        deaf.bind(("127.0.0.1", 0))
        eesgen.simulate(CELLS, **PHYSICS, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(eesgen.BadInput, match=r"like tcp://127\.0\.0\.1:8786"):
        eesgen.simulate(CELLS, **PHYSICS, scheduler=address)
