"""The plan, the two sides, and the utilities that every stage of measuring uses."""
