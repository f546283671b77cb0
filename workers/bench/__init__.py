"""The parts of the workbench and of the checker."""
