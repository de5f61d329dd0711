from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A superuser administers the installation and every project."""


class Scope(models.TextChoices):
    """From least to most. Each allows what the role of the same rank does."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


class ApiToken(models.Model):
    """Acts as its user, within its scope. Only a hash is kept, so it is shown once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=80, unique=True)
    scope = models.CharField(max_length=16, choices=Scope, default=Scope.ADMIN)
    project = models.ForeignKey("projects.Project", models.CASCADE, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)


class LoginLink(models.Model):
    """Signs its user in, once."""

    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=80, unique=True)
    expires_at = models.DateTimeField()
