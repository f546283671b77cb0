"""The results page: a row for each order of a step, to sort, filter, read, download and act on."""
