# A Python service on Starlette and uvicorn.
build:
  - python3 -m venv .venv
  - .venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
target:
  # A build is copied to its side's folder, where the scripts in .venv/bin would point back.
  start: exec .venv/bin/python -m uvicorn catalog:app --host "$HOST" --port "$PORT" --no-access-log
  ready: /healthz
scenarios:
  steady:
    load: {rps: 500, connections: 4, path: /products/42}
    watch: {p50: 5%, startup: 20%, rss: 10%}
