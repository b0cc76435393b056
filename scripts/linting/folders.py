"""Keeps the folders in layers: each includes only from itself and from those before it."""
from pathlib import Path

from . import sources

ORDER = ["base", "mail", "model", "smtp", "net", "policy", "storage", "routing", "categorizer", "queues", "delivery",
         "folders", "server", "cli", "tests"]


def problems(path: Path) -> list[str]:
    folder = path.parts[0]
    if folder not in ORDER:
        return [f"{path}: {folder} has no place in the order of folders in scripts/linting/folders.py"]
    allowed = ORDER[:ORDER.index(folder) + 1]
    return [f"{path}: includes {header}, but {folder}/ may include only from {', '.join(allowed)}"
            for header in sources.includes(path) if header.parts[0] not in allowed]


def check(files: list[Path]) -> bool:
    found = [problem for path in files for problem in problems(path)]
    for problem in found:
        print(problem, flush=True)
    return not found
