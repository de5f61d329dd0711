from support.rows import make_project
from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.forges.models import PullRequest
from tailwatch.apps.runs.models import Run
from tailwatch_workers.worker.endpoints import outbound_call_of


def contact_for(project, kind):
    delivery = project.channels.create(kind=kind, address="an address").deliveries.create()
    return outbound_call_of(Delivery, str(delivery.id))


def test_each_webhook_is_an_endpoint_and_all_mail_shares_one(db):
    shop, blog = make_project(), make_project(name="blog")
    one, other = contact_for(shop, "slack"), contact_for(shop, "webhook")
    assert one.endpoint != other.endpoint and one.project == other.project
    one, other = contact_for(shop, "email"), contact_for(blog, "author")
    assert one.endpoint == other.endpoint and one.project != other.project


def test_a_projects_pull_requests_share_its_forge(db):
    pulls = make_project().pull_requests
    one, other = (outbound_call_of(PullRequest, str(pulls.create(number=n).id)) for n in (1, 2))
    assert one == other is not None


def test_a_row_that_is_gone_and_a_run_have_none(db):
    assert outbound_call_of(Delivery, "1") is outbound_call_of(Run, "1") is None
