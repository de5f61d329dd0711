"""A running service, from its settings to its finding."""

import yaml
from playwright.sync_api import expect

from support.projects import api, patiently
from support.web import web


def test_a_service_gets_its_secret_and_its_broken_limit_is_shown(visit, enter, shared_up):
    with web(lambda _, headers: (200 if headers["Key"] == "s3cret" else 401, b"2.4")) as service:
        target = {"url": service.url, "version": "/", "headers": {"Key": "${{ secrets.KEY }}"}}
        scenario = {"load": {"rps": 100}, "duration": "100ms", "watch": {"mean": {"max": "1us"}}}
        spec = yaml.safe_dump({"target": target, "scenarios": {"steady": scenario}})
        allowed = [{"url": service.url, "max_rps": 100}]
        api(
            shared_up, "/services", "POST", name="staging", spec=spec, allowed_urls=allowed, cron=""
        )

        page = enter("/projects/staging/settings/secrets")
        page.get_by_label("Name", exact=True).fill("KEY")
        page.get_by_label("Value").fill("s3cret")
        page.get_by_label("For the load").check()
        page.get_by_role("button", name="Store the secret").click()
        expect(visit.card("Secrets").get_by_role("listitem")).to_contain_text("KEY For the load.")
        expect(page.get_by_label("Value")).to_have_value("")
        expect(visit.card("Where load may go")).to_contain_text(f"{service.url} up to 100 req/s")
        assert visit.serious_violations() == []

        api(shared_up, "/projects/staging/runs", "POST", scenarios=["steady"])
        (finding,) = patiently(lambda: api(shared_up, "/projects/staging/findings")["items"])

    page.get_by_role("button", name=f"Forbid: {service.url}").click()
    expect(visit.card("Where load may go")).to_contain_text("Nowhere else.")
    page.goto(finding["url"])
    expect(visit.card("Since when")).to_contain_text("2.4")
    assert list(visit.traces("Latency distribution"))
    page.get_by_role("link", name="the full comparison").click()
    visit.settle()
    assert visit.serious_violations() == []
    api(shared_up, f"/findings/{finding['id']}", "PATCH", state="false")
