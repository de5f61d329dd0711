"""The sample project of `tailwatch up --demo`."""
