"""Finds changes in a history of results that cannot be measured again."""
