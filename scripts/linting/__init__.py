"""The parts of scripts/lint. Paths are relative to the top of the project, where it runs."""
