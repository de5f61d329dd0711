import { Link } from "react-router";

import { useComparison } from "../api/comparisons";
import type { Finding, MetricChange } from "../api/types";
import {
  intervalText,
  keyOf,
  metricNamed,
  PAIRINGS,
  ruleText,
  valuesText,
} from "../format/metrics";
import { counted, formatChange, formatValue, shortSha } from "../format/units";
import { Disclosure } from "./controls";
import { IntervalBar } from "./IntervalBar";
import { Card, Facts } from "./layout";
import { estimateText } from "./metrics";
import { Age, CommitLine, Sha } from "./text";

/** The three things that someone who comes from an alert wants to know. */
export function FindingAnswers({ finding, metric }: { finding: Finding; metric: MetricChange }) {
  const whole = finding.culprit.whole_trials.find((each) => keyOf(each) === keyOf(metric));
  const warnings = useComparison(finding.comparison_id).data?.result?.warnings.length ?? 0;
  const byValue = metric.broke_limit || metric.change == null;
  const seen = finding.unconfirmed ? "Seen once" : "Seen twice";
  return (
    <div className="columns answers">
      <Card title="What got worse">
        <p className="figure bad">
          {byValue
            ? formatValue(metric.head, metric.unit)
            : formatChange(metric.change, metric.unit)}
        </p>
        {metric.base != null && <p className="lead">{valuesText(metric)}</p>}
        <Facts
          facts={{
            Metric: `${metricNamed(metric.metric).label}, ${ruleText(metric)}`,
            Scenario: metric.scenario,
            "Whole trials": whole && estimateText(whole),
          }}
        />
      </Card>
      <Card title="How sure">
        <p className="figure">{metric.change == null ? seen : intervalText(metric)}</p>
        <IntervalBar metric={metric} />
        <Facts
          facts={{
            Interval:
              metric.change != null &&
              (finding.culprit.unpaired
                ? "From the scatter of earlier results"
                : `95%, from ${metric.rounds} ${
                    metric.pairing === "sliced" ? PAIRINGS.sliced : "rounds of whole trials"
                  }`),
            Repeated: repeatedText(finding),
            Note: !finding.tool && metric.note,
            Caution: warnings > 0 && (
              <Link to={`/comparisons/${finding.comparison_id}`}>
                {counted(warnings, "warning")} about the measurement
              </Link>
            ),
          }}
        />
      </Card>
      <WhichCommit finding={finding} />
    </div>
  );
}

function repeatedText({ tool, unconfirmed, culprit }: Finding): string {
  if (tool) return `No. Imported from ${tool}, and not measured again`;
  return unconfirmed ? `No. ${culprit.unconfirmed_reason}` : "Yes, on a second lease";
}

function WhichCommit({ finding: { commit, last_good, culprit } }: { finding: Finding }) {
  const { candidates, reason } = culprit;
  if (culprit.occasion) {
    return (
      <Card title="Since when">
        <p className="figure">
          <Age time={commit.committed_at} />
        </p>
        <Facts
          facts={{
            "First bad": commit.subject,
            "Last good": last_good.sha !== commit.sha && last_good.subject,
          }}
        />
      </Card>
    );
  }
  if (candidates.length === 1) {
    return (
      <Card title="Which commit">
        <p className="figure" title={commit.sha}>
          <code>{shortSha(commit.sha)}</code>
        </p>
        <p className="lead">{commit.subject}</p>
        <Facts
          facts={{
            Author: (
              <>
                {commit.author_name}, <Age time={commit.committed_at} />
              </>
            ),
            "Last good": <CommitLine commit={last_good} />,
          }}
        />
      </Card>
    );
  }
  const range = candidates.length > 0;
  return (
    <Card title="Which commit">
      <p className="figure">{range ? `One of ${candidates.length}` : "None to blame"}</p>
      <p>{reason}</p>
      <Facts
        facts={{
          [range ? "First bad" : "Seen at"]: <CommitLine commit={commit} />,
          [range ? "Last good" : "Base"]: <CommitLine commit={last_good} />,
        }}
      />
      {range && (
        <Disclosure
          name="candidates"
          summary={`The ${counted(candidates.length, "candidate")}, oldest first`}
        >
          {() => (
            <p className="row">
              {candidates.map((sha) => (
                <Sha key={sha} sha={sha} />
              ))}
            </p>
          )}
        </Disclosure>
      )}
    </Card>
  );
}
