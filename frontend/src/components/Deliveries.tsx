import { useMutation, useQueryClient } from "@tanstack/react-query";

import { api, bodyOf } from "../api/client";
import { useChannels, useDeliveries, useMayChange } from "../api/queries";
import type { Channel, Delivery } from "../api/types";
import { formatTime } from "../format/time";
import { counted } from "../format/units";
import { DeliveryBadge } from "./badges";
import { Command } from "./controls";
import { Card } from "./layout";
import { Empty, Loaded, Notice } from "./states";
import { Age } from "./text";

const KINDS: Record<Channel["kind"], string> = {
  slack: "Slack",
  email: "Email",
  webhook: "Webhook",
  author: "The author",
};

const EVENTS: Record<Delivery["event"], string> = {
  opened: "a new finding",
  fixed: "a fix",
  stalled: "results have stopped",
  resumed: "results are back",
  test: "a test",
};

function useSending(send: (id: number) => Promise<Delivery>) {
  const client = useQueryClient();
  const shown = ["deliveries", "finding"];
  return useMutation({
    mutationFn: send,
    onSuccess: () =>
      client.invalidateQueries({
        predicate: ({ queryKey }) => shown.includes(String(queryKey[0])),
      }),
  });
}

export function DeliveryList({ project, deliveries }: { project: string; deliveries: Delivery[] }) {
  const mayChange = useMayChange(project);
  const retry = useSending((delivery_id) =>
    bodyOf(
      api.POST("/api/v1/deliveries/{delivery_id}/retry", { params: { path: { delivery_id } } }),
    ),
  );
  return (
    <>
      {retry.error && <Notice tone="bad">{retry.error.message}</Notice>}
      <ul className="list">
        {deliveries.map((each) => (
          <li key={each.id} className="entry brief">
            <DeliveryBadge state={each.state} />
            <div className="lines">
              <p>
                {KINDS[each.channel]}, {each.label}
                <span className="muted">
                  : {EVENTS[each.event]}
                  {each.attempts > 1 && `, ${counted(each.attempts, "attempt")}`}
                </span>
              </p>
              {each.error && <p className="small">{each.error}</p>}
              {each.error && each.next_attempt_at && (
                <p className="small muted">Next attempt: {formatTime(each.next_attempt_at)}</p>
              )}
            </div>
            {each.state === "failed" && mayChange ? (
              <button onClick={() => retry.mutate(each.id)}>Send again</button>
            ) : (
              <Age time={each.sent_at ?? each.created_at} />
            )}
          </li>
        ))}
      </ul>
    </>
  );
}

export function AlertCards({ project }: { project: string }) {
  return (
    <div className="columns ragged">
      <Card title="Channels">
        <Loaded query={useChannels(project)}>
          {(channels) => <Channels project={project} channels={channels} />}
        </Loaded>
      </Card>
      <Card title="Latest deliveries">
        <Loaded query={useDeliveries(project)}>
          {({ items }) =>
            items.length ? (
              <DeliveryList project={project} deliveries={items} />
            ) : (
              <Empty>Nothing has been sent.</Empty>
            )
          }
        </Loaded>
      </Card>
    </div>
  );
}

function Channels({ project, channels }: { project: string; channels: Channel[] }) {
  const mayChange = useMayChange(project);
  const test = useSending((channel_id) =>
    bodyOf(api.POST("/api/v1/channels/{channel_id}/test", { params: { path: { channel_id } } })),
  );
  if (!channels.length) {
    return (
      <>
        <Empty>None, so nobody is alerted. Add one:</Empty>
        <Command text={`tailwatch channel add ${project} email ADDRESS`} />
      </>
    );
  }
  return (
    <>
      {test.error && <Notice tone="bad">{test.error.message}</Notice>}
      <ul className="list">
        {channels.map(({ id, kind, label, scenarios, min_change }) => (
          <li key={id} className="row spread">
            <div className="lines">
              {KINDS[kind]}, {label}
              <span className="muted small">
                {scenarios.join(", ") || "All scenarios"}
                {min_change > 0 && `, from ${Number((100 * min_change).toPrecision(3))}%`}
              </span>
            </div>
            {mayChange && <button onClick={() => test.mutate(id)}>Send a test</button>}
          </li>
        ))}
      </ul>
    </>
  );
}
