"""Getting hosts through Terraform, and giving them back."""
