"""`tailwatch.yml`: how to build and start the target, and its scenarios."""
