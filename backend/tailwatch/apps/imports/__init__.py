"""Results that another tool measured, somewhere else."""
