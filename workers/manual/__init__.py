"""Lets a person do or correct an order."""
