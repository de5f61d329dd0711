import { useState } from "react";

import { api, bodyOf } from "../../api/client";
import { mayChange, useChannels, useDeliveries } from "../../api/projects";
import type { Channel } from "../../api/types";
import { CHANNEL_KINDS, DeliveryList } from "../../components/Deliveries";
import { Action, ChoiceField, type Entries, Field, Form } from "../../components/forms";
import { Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { formatThreshold } from "../../format/units";
import type { SettingsProps } from "./SettingsPage";

const ADDRESSES: Record<Channel["kind"], { label: string; type: string; hint?: string }> = {
  slack: { label: "Slack webhook URL", type: "url" },
  email: { label: "Email address", type: "email" },
  webhook: { label: "URL", type: "url" },
  author: { label: "Domain", type: "text", hint: "Authors with an address there are told." },
};

export function ChannelsCard({ project, mayEdit }: SettingsProps) {
  return (
    <Card title="Channels" note="Who hears of findings, of fixes, and when results stop.">
      <Loaded query={useChannels(project.name)}>
        {(channels) =>
          channels.length ? (
            <ul className="list">
              {channels.map((channel) => (
                <Row
                  key={channel.id}
                  channel={channel}
                  mayTest={mayChange(project)}
                  mayEdit={mayEdit}
                />
              ))}
            </ul>
          ) : (
            <Empty>None, so nobody is alerted.{mayEdit && " Add one below."}</Empty>
          )
        }
      </Loaded>
      {mayEdit && <NewChannel name={project.name} />}
    </Card>
  );
}

function Row({
  channel,
  mayTest,
  mayEdit,
}: {
  channel: Channel;
  mayTest: boolean;
  mayEdit: boolean;
}) {
  const { id, kind, label, scenarios, min_change } = channel;
  const options = { params: { path: { channel_id: id } } };
  return (
    <li className="setting">
      <div className="lines">
        <p>
          <strong>{CHANNEL_KINDS[kind]}</strong> {label}
        </p>
        <p className="muted small">
          {scenarios.join(", ") || "All scenarios"}
          {min_change > 0 && `, from ${formatThreshold(min_change, "ns")}`}
        </p>
      </div>
      <div className="row buttons">
        {mayTest && (
          <Action
            send={() => bodyOf(api.POST("/api/v1/channels/{channel_id}/test", options))}
            about={label}
          >
            Send a test
          </Action>
        )}
        {mayEdit && (
          <Action
            send={() => bodyOf(api.DELETE("/api/v1/channels/{channel_id}", options))}
            about={label}
            warning="It hears no more."
          >
            Remove
          </Action>
        )}
      </div>
    </li>
  );
}

function NewChannel({ name }: { name: string }) {
  const [kind, setKind] = useState<Channel["kind"]>("slack");
  const send = (entries: Entries) => {
    const body = {
      ...{ kind, address: entries.text("address"), secret: entries.text("secret") },
      ...{
        scenarios: entries.list("scenarios"),
        min_change: (entries.number("percent") ?? 0) / 100,
      },
    };
    return bodyOf(
      api.POST("/api/v1/projects/{name}/channels", { params: { path: { name } }, body }),
    );
  };
  return (
    <>
      <h3 className="ruled">New channel</h3>
      <Form adds submit="Add the channel" send={send} onDone={() => setKind("slack")}>
        <ChoiceField
          label="Kind"
          options={CHANNEL_KINDS}
          value={kind}
          onChange={({ target }) => setKind(target.value as Channel["kind"])}
        />
        <Field name="address" {...ADDRESSES[kind]} required />
        {kind === "webhook" && (
          <Field
            label="Signing secret"
            name="secret"
            type="password"
            autoComplete="new-password"
            hint="whsec_ and a key in base64."
            required
          />
        )}
        <Field label="Scenarios" name="scenarios" hint="If empty, all." />
        <Field
          label="From a change of, in %"
          name="percent"
          type="number"
          min={0}
          step="any"
          hint="If empty, any finding."
        />
      </Form>
    </>
  );
}

export function DeliveriesCard({ project }: SettingsProps) {
  return (
    <Card title="Latest deliveries">
      <Loaded query={useDeliveries(project.name)}>
        {({ items }) =>
          items.length ? (
            <DeliveryList project={project.name} deliveries={items} />
          ) : (
            <Empty>Nothing has been sent. A test shows whether a channel works.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
