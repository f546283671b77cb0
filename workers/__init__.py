"""Doing the work. This module stays empty, so that `wavecard tool` starts without Django."""
