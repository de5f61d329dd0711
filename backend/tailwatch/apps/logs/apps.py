from django.apps import AppConfig


class LogsConfig(AppConfig):
    name = "tailwatch.apps.logs"
    # The label is part of the tables' names.
    label = "storage"
