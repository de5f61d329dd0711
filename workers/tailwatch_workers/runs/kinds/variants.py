"""Two variants of one commit, such as two points of a sweep. It says nothing about the branch."""

from tailwatch.apps.runs.models import RunKind
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.variants import plan_between
from tailwatch_workers.runs.kind import Kind


class VariantsRun(Kind, name=RunKind.VARIANTS):
    def make_plan(self, chosen: Plan) -> Plan:
        self.context.claim.store(base=self.run.head)
        return plan_between(chosen.scenarios, self.run.between)
