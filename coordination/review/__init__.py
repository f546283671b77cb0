"""Looks at outputs before a person does: batches, samples, reviewers and wave checks."""
