from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A superuser administers the installation and every project."""


class ApiToken(models.Model):
    """Acts as its user. Only a hash is kept, so it is shown once."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=80, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)


class LoginLink(models.Model):
    """Signs its user in, once."""

    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=80, unique=True)
    expires_at = models.DateTimeField()
