import { useForge } from "../../api/projects";
import { Command } from "../../components/controls";
import { Card, Facts } from "../../components/layout";
import { Empty, Loaded, Notice } from "../../components/states";
import { Age } from "../../components/text";
import { hasRepository } from "../../format/projects";
import type { SettingsProps } from "./SettingsPage";

const FORGES = { github: "GitHub", gitlab: "GitLab" };

export function ForgeCard({ project }: SettingsProps) {
  const query = useForge(project.name);
  if (!hasRepository(project)) return null;
  return (
    <Card title="GitHub or GitLab">
      <Loaded query={query}>
        {(forge) =>
          forge ? (
            <>
              {forge.error && <Notice tone="bad">{forge.error}</Notice>}
              <Facts
                facts={{
                  [FORGES[forge.kind]]: forge.repository,
                  Webhook: <code>{forge.hook_url}</code>,
                  "Last heard": forge.last_hook_at ? <Age time={forge.last_hook_at} /> : "Never",
                }}
              />
            </>
          ) : (
            <>
              <Empty>Connect one to have pull requests checked:</Empty>
              <Command
                text={`tailwatch project connect ${project.name} github --token-file FILE`}
              />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
