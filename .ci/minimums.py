"""Print pip constraints that pin each dependency to the minimum that pyproject.toml states."""

import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
groups = [
    settings["build-system"]["requires"],
    settings["project"]["dependencies"],
    *settings["project"]["optional-dependencies"].values(),
]
for group in groups:
    for requirement in group:
        if ">=" in requirement:
            print(requirement.replace(">=", "=="))
