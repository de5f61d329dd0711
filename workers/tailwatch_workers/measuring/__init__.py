"""Turns a spec and some hosts into trials and verdicts. It uses neither Django nor Celery."""
