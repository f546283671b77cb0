"""Serves whoever runs Wavecard: health, metrics, logs, unsafe settings and the list of workers."""
