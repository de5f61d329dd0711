"""What a Celery worker's process does around the steps that it runs."""
