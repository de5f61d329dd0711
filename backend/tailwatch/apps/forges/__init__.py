"""GitHub and GitLab: their webhooks, their pull requests, and what is written back."""
