"""Each command parses its input, calls one function, and reports."""
