"""Keeps the folders in layers: each includes only from itself and from the layers before it."""
from pathlib import Path

from . import sources

# Folders that share a layer may not include from each other.
LAYERS = ["lib/base", "lib/mail", "lib/model", "lib/smtp lib/net", "lib/http", "lib/sqlite lib/mailauth lib/milter",
          "lib/auth", "lib/ldap lib/graph", "storage", "routing", "categorizer", "queues", "delivery", "submission",
          "receive", "cluster public_folders monitor", "config", "admin migration", "server", "cli", "tests"]
LAYER_OF = {folder: index for index, layer in enumerate(LAYERS) for folder in layer.split()}


def folder_of(path: Path) -> str:
    return "/".join(path.parts[:2 if path.parts[0] == "lib" else 1])


def problems(path: Path) -> list[str]:
    folder = folder_of(path)
    if folder not in LAYER_OF:
        return [f"{path}: {folder} has no place among the layers in scripts/linting/folders.py"]
    allowed = [other for other, layer in LAYER_OF.items() if layer < LAYER_OF[folder] or other == folder]
    return [f"{path}: includes {header}, but {folder}/ may include only from {', '.join(allowed)}"
            for header in sources.includes(path) if folder_of(header) not in allowed]


def check(files: list[Path]) -> bool:
    found = [problem for path in files for problem in problems(path)]
    for problem in found:
        print(problem, flush=True)
    return not found
