"""What measuring yields, in the versioned shapes that are stored and printed."""
