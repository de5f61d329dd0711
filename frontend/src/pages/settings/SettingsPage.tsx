import type { ComponentType } from "react";
import { useParams } from "react-router";

import type { Project } from "../../api/types";
import { Tabs } from "../../components/layout";
import { Empty, Notice } from "../../components/states";
import { Title, useShownProject } from "../project/ProjectFrame";
import { AddressesCard } from "./Addresses";
import { ChannelsCard, DeliveriesCard } from "./Channels";
import { ForgeCard } from "./Forge";
import { GeneralCard, RepositoryCard, SpecCard } from "./General";
import { MembersCard } from "./Members";
import { SecretsCard } from "./Secrets";
import { TriggersCard } from "./Triggers";

export interface SettingsProps {
  project: Project;
  mayEdit: boolean;
}

/** By the last part of the address. A card that does not apply renders nothing. */
const SECTIONS: { path: string; title: string; cards: ComponentType<SettingsProps>[] }[] = [
  { path: "", title: "General", cards: [GeneralCard, RepositoryCard, SpecCard] },
  { path: "triggers", title: "Triggers", cards: [TriggersCard, ForgeCard] },
  { path: "channels", title: "Channels", cards: [ChannelsCard, DeliveriesCard] },
  { path: "secrets", title: "Secrets and addresses", cards: [SecretsCard, AddressesCard] },
  { path: "members", title: "Members", cards: [MembersCard] },
];

export function SettingsPage() {
  const project = useShownProject();
  const { section = "" } = useParams();
  if (!project.role) return <Empty>Settings are for the project’s members.</Empty>;
  const mayEdit = project.role === "administrator";
  const shown = SECTIONS.find(({ path }) => path === section);
  const top = `/projects/${project.name}/settings`;
  return (
    <div className="with-menu">
      <Title page={shown?.title ?? "Settings"} />
      <Tabs
        label="Settings"
        tabs={SECTIONS.map(({ path, title }) => [path ? `${top}/${path}` : top, title])}
      />
      <div className="stack">
        {!shown && <Empty>There are no such settings. Choose from the list.</Empty>}
        {!mayEdit && (
          <Notice tone="live">Only the project’s administrators can change its settings.</Notice>
        )}
        {shown?.cards.map((Settings, index) => (
          <Settings key={index} {...{ project, mayEdit }} />
        ))}
      </div>
    </div>
  );
}
