"""The parts of the workbench: its files on disk, their cache, its git repository and its venv."""
