from django.apps import AppConfig


class ArtifactsConfig(AppConfig):
    name = "tailwatch.apps.artifacts"
    # The label is part of the tables' names.
    label = "prebuilt"
