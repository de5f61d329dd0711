"""What makes a project measure: pushes, tags, pull requests and schedules."""
