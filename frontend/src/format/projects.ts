import type { Project } from "../api/types";

/** Without one, its commits are observations of a running service, which cannot be checked out. */
export function hasRepository(project: Project | undefined): boolean {
  return Boolean(project?.repository);
}

export function sourceText(project: Project): string {
  return hasRepository(project)
    ? `${project.branch} of ${project.repository}`
    : "A running service";
}
