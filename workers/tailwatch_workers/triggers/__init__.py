"""The steps that turn pushes, tags, schedules and pull requests into runs."""
