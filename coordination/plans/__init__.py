"""From a plan file and a source to orders, with no database."""
