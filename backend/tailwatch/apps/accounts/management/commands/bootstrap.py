import json
import secrets
import sys

from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser
from django.db import transaction

from tailwatch.apps.accounts.models import User
from tailwatch.apps.accounts.tokens import issue_login_link, issue_token

USERNAME = "admin"
TOKEN_NAME = "tailwatch up"


class Command(BaseCommand):
    help = "Create the administrator if there is none, and print its sign-in details as JSON."
    # They import the whole API, which slows every start of `tailwatch up`.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--migrate", action="store_true", help="Apply the migrations first.")

    def handle(self, *args: object, **options: object) -> None:
        if options["migrate"]:
            # Standard output is for the JSON. self.stderr would end each half line with a newline.
            call_command("migrate", stdout=sys.stderr, verbosity=options["verbosity"])
        self._print_credentials()

    @transaction.atomic
    def _print_credentials(self) -> None:
        password = None
        user = User.objects.filter(username=USERNAME).first()
        if user is None:
            password = secrets.token_urlsafe(15)
            user = User.objects.create_superuser(USERNAME, password=password)
        user.tokens.filter(name=TOKEN_NAME).delete()
        credentials = {
            "username": USERNAME,
            "password": password,
            "login_url": issue_login_link(user, direct=True),
            "token": issue_token(user, TOKEN_NAME)[1],
        }
        self.stdout.write(json.dumps(credentials))
