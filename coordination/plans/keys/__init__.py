"""The building blocks of spec.py."""
