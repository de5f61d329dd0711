"""The web server's entry point."""

from django.core.wsgi import get_wsgi_application

from tailwatch.site.startup import start_django

start_django()
application = get_wsgi_application()
