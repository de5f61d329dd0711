"""Code that talks to the outside: git, file storage, HTTP, SMTP, Redis and Celery."""
