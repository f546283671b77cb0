"""A job as plain records, and the proof that they fit together. The proof needs no database."""
