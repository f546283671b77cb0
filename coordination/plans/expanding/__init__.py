"""The stages between a step and its orders."""
