"""Says when each kind of item is asked, and in what words."""
