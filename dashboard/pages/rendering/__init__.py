"""Turns untrusted bytes into bounded, inert HTML."""
