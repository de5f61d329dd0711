"""The Django project: settings, URLs, the web server's entry points and site-wide views."""
