"""Untrusted bytes become bounded, inert HTML."""
