"""Scaling recipes, and shopping for them."""
