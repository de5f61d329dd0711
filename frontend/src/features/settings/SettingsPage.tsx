import type { ComponentType } from "react";
import { useParams } from "react-router";

import { ChannelsCard, DeliveriesCard } from "@/features/alerts/ChannelsCard";
import type { SettingsProps } from "@/features/projects/project";
import { ProjectTitle, useCurrentProject } from "@/features/projects/ProjectLayout";
import { Empty, Notice, Tabs } from "@/shared/ui";
import { AllowedUrlsCard } from "./AllowedUrlsCard";
import { ForgeCard } from "./ForgeCard";
import { GeneralCard, RepositoryCard, SpecCard } from "./GeneralCards";
import { MembersCard } from "./MembersCard";
import { SecretsCard } from "./SecretsCard";
import { TriggersCard } from "./TriggersCard";

/** `path` is the last part of the URL. A card that does not apply renders nothing. */
const SECTIONS: { path: string; title: string; cards: ComponentType<SettingsProps>[] }[] = [
  { path: "", title: "General", cards: [GeneralCard, RepositoryCard, SpecCard] },
  { path: "triggers", title: "Triggers", cards: [TriggersCard, ForgeCard] },
  { path: "channels", title: "Channels", cards: [ChannelsCard, DeliveriesCard] },
  { path: "secrets", title: "Secrets and addresses", cards: [SecretsCard, AllowedUrlsCard] },
  { path: "members", title: "Members", cards: [MembersCard] },
];

export function SettingsPage() {
  const project = useCurrentProject();
  const { section = "" } = useParams();
  if (!project.role) return <Empty>Settings are for the project’s members.</Empty>;
  const mayEdit = project.role === "administrator";
  const shown = SECTIONS.find(({ path }) => path === section);
  const top = `/projects/${project.name}/settings`;
  return (
    <div className="with-menu">
      <ProjectTitle page={shown?.title ?? "Settings"} />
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
          <Settings key={index} project={project} mayEdit={mayEdit} />
        ))}
      </div>
    </div>
  );
}
