"""Writing orders: issuing them, moving them between rounds, and deriving their status."""
