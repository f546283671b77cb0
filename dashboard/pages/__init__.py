"""The pages that people use. A view parses its input, calls one function of coordination, and reports."""
