from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from tailwatch.accounts.models import User
from tailwatch.accounts.tokens import issue_login_link
from tailwatch.projects.models import Membership, Project, Role


class Command(BaseCommand):
    help = "Give a user, new or not, a role in a project, and print a sign-in link for them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("project")
        parser.add_argument("role", choices=Role.values)

    def handle(self, *args: object, **options: Any) -> None:
        project = Project.objects.filter(name=options["project"]).first()
        if project is None:
            raise CommandError(f"There is no project {options['project']!r}.")
        name = options["username"]
        user = User.objects.filter(username=name).first() or User.objects.create_user(name)
        role = {"role": options["role"]}
        Membership.objects.update_or_create(project=project, user=user, defaults=role)
        self.stdout.write(issue_login_link(user))
