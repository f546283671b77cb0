"""Runs the orders. This module stays empty, so that `wavecard tool` starts without Django."""
