"""A full disk and a failing cluster each end a command with one line, and the status 3."""

import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import decisionnet as dn
from benchmarks import families

from support import command

# Dask warns of all that these tests do to it.
pytestmark = pytest.mark.filterwarnings("ignore")
PSA = ("psa", "example:two-unknowns")


def assert_one_line(done, words):
    assert done.returncode == 3, done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert done.stderr.startswith("error: ")
    assert words in done.stderr


def on_a_full_disk(line, folder, stdout=subprocess.PIPE, **environment):
    """Run the command with no file allowed to grow past ten bytes."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "decisionnet", *line.split()],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        cwd=folder,
        env=os.environ | environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        check=False,
    )


@pytest.mark.parametrize(
    "line",
    [
        "convert example:oil --force out.yaml",
        "examples oil --force out.yaml",
        "solve example:oil --force --save-policy out.json",
        "voi example:oil --save out.csv",
        "voi example:oil --save out.xlsx",
        "draw example:oil -o out.dot",
    ],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, line):
    out = tmp_path / line.split()[-1]
    out.write_text("old")
    assert_one_line(on_a_full_disk(line, tmp_path), f"{out.name}: File too large. Free some space")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("line", ["solve example:oil", "voi example:oil --json"])
def test_a_full_disk_under_the_output(tmp_path, line, unbuffered):
    with (tmp_path / "out.txt").open("w") as out:
        done = on_a_full_disk(line, tmp_path, out, PYTHONUNBUFFERED=unbuffered)
    assert_one_line(done, "the output: File too large")


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"allowed_failures": 0},
    )


def questions(folder):
    """Draws, slices and sections are the three kinds of work that go to a cluster."""
    dn.save(families.pig(8, "perfect"), folder / "pig.yaml")
    return [
        PSA,
        ("solve", folder / "pig.yaml", "--max-memory", "600kB"),
        ("solve", "example:oil", "--method", "condensation"),
    ]


@pytest.mark.slow
def test_a_cluster_with_no_workers(tmp_path):
    with local_cluster(0) as cluster:
        for question in questions(tmp_path):
            done = command(*question, "--scheduler", cluster.scheduler_address, "--time-limit", 6)
            assert_one_line(done, "has had no workers for 3 s")


@contextmanager
def dying_cluster():
    """A client of a cluster whose worker dies as soon as it starts any work, and is restarted."""

    class Dying(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "executing":
                os._exit(1)

    with local_cluster(1) as cluster, Client(cluster) as client:
        client.register_plugin(Dying())
        yield client


@pytest.mark.slow
def test_workers_that_keep_dying(tmp_path):
    for question in questions(tmp_path):
        with dying_cluster() as client:
            done = command(*question, "--scheduler", client.cluster.scheduler_address)
        assert_one_line(done, "died, perhaps for lack of memory")


def test_workers_that_keep_dying_in_python():
    with dying_cluster() as client, pytest.raises(dn.LimitError, match="died"):
        dn.psa(dn.load(PSA[1]), executor=client.get_executor())


def test_a_lost_scheduler():
    with local_cluster(0) as cluster, ThreadPoolExecutor(1) as background:
        running = background.submit(command, *PSA, "--scheduler", cluster.scheduler_address)
        while not cluster.scheduler.tasks and not running.done():
            time.sleep(0.05)
        cluster.close()
        assert_one_line(running.result(), "connection to the scheduler was lost")


def test_a_client_that_has_lost_its_scheduler_takes_no_more_work():
    with local_cluster(0) as cluster, Client(cluster) as client:
        executor = client.get_executor()
    with pytest.raises(dn.LimitError, match="scheduler was lost"):
        dn.psa(dn.load(PSA[1]), executor=executor)


def test_a_process_that_dies():
    with (
        ProcessPoolExecutor(1, get_context("spawn"), initializer=os._exit, initargs=[1]) as pool,
        pytest.raises(dn.LimitError, match="A worker died"),
    ):
        dn.solve(families.pig(8, "perfect"), max_memory=600_000, executor=pool)
