"""The step of an import: attaching it to commits, and judging the series that it adds to."""
