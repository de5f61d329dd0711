"""Reading, editing and describing the YAML file that holds a spec."""
