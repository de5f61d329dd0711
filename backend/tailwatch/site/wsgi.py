"""The web server's entry point."""

import gc
from importlib import import_module

from django.core.wsgi import get_wsgi_application

from tailwatch.adapters.startup import start_django

start_django()
application = get_wsgi_application()
# A full collection would walk every imported module, and stall a long trend for 100 ms.
import_module("tailwatch.site.urls")
gc.freeze()
