"""The logs of runs and fleet checks, and the record of which have expired."""
