"""Helpers that several test files share."""

import csv
import os
import subprocess
import sys

import pytest

from benchmarks.families import CORPUS

needs_corpus = pytest.mark.skipif(
    not CORPUS.exists() and not os.environ.get("DECISIONNET_REQUIRE_CORPUS"),
    reason="the corpus of other tools' files is not here",
)


def manifest():
    if not CORPUS.exists():
        return {}
    with (CORPUS / "MANIFEST.tsv").open(encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, abs=tolerance)


def command(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "decisionnet", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env={**os.environ, "PYTHONUTF8": "1", **environment},
        check=False,
    )
