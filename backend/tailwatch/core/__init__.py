"""The spec, metrics, results, statistics and file formats: no Django, and no network."""
