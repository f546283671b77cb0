"""Puts questions to a person: decides which items are up, and what each answer does."""
