"""From a spec and hosts to trials and verdicts. Knows nothing of Django or Celery."""
