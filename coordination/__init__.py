"""The stored state and its rules: the models, and one function per change."""
