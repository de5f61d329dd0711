"""Running Terraform, and reading its output and its state."""
