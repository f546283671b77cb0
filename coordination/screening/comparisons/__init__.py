"""Each comparison takes the measures of outputs that should be alike, and yields those that are not."""
