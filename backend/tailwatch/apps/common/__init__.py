"""The base model and the field types that the apps share."""
