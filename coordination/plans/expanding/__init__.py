"""The parts that turn a step into its orders."""
