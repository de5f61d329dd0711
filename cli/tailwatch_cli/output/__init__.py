"""Results and progress, as text for people or as JSON for programs."""
