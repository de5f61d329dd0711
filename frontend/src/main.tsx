import { noop, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Route, Routes } from "react-router";

import { queryClient } from "./api/session";
import { PLOTLY } from "./charts/Chart";
import { Guard } from "./components/Guard";
import { Shell } from "./components/Shell";
import { DeadEnd } from "./components/states";
import { AccountPage } from "./pages/AccountPage";
import { ComparisonPage } from "./pages/ComparisonPage";
import { FindingPage } from "./pages/FindingPage";
import { FleetPage } from "./pages/FleetPage";
import { FleetsPage } from "./pages/FleetsPage";
import { ImportPage } from "./pages/ImportPage";
import { InboxPage } from "./pages/InboxPage";
import { LoginPage } from "./pages/LoginPage";
import { ImportsPage } from "./pages/project/ImportsPage";
import { OverviewPage } from "./pages/project/OverviewPage";
import { ProjectFrame } from "./pages/project/ProjectFrame";
import { RunsPage } from "./pages/project/RunsPage";
import { TrendsPage } from "./pages/project/TrendsPage";
import { ProjectsPage } from "./pages/ProjectsPage";
import { RunPage } from "./pages/RunPage";
import { SettingsPage } from "./pages/settings/SettingsPage";
import { NewProjectPage } from "./pages/setup/NewProjectPage";
import { UsersPage } from "./pages/UsersPage";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/lists.css";
import "./styles/forms.css";
import "./styles/parts.css";
import "./styles/charts.css";

// A link that leads straight to a chart need not wait for the session and the project.
// A trend is drawn without Plotly first, which loading it would only hold up.
if (/^\/(findings|comparisons)\/\d+$/.test(location.pathname)) {
  queryClient.query(PLOTLY).catch(noop); // The chart itself reports a failure.
}

const root = document.getElementById("root");
if (!root) throw new Error("index.html has no #root.");

createRoot(root).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <BrowserRouter>
        <Routes>
          <Route path="login" element={<LoginPage />} />
          <Route element={<Shell />}>
            <Route index element={<ProjectsPage />} />
            <Route path="projects/:name" element={<ProjectFrame />}>
              <Route index element={<OverviewPage />} />
              <Route path="trends" element={<TrendsPage />} />
              <Route path="runs" element={<RunsPage />} />
              <Route path="imports" element={<ImportsPage />} />
              <Route path="settings/:section?" element={<SettingsPage />} />
            </Route>
            <Route path="findings" element={<InboxPage />} />
            <Route path="findings/:id" element={<FindingPage />} />
            <Route path="comparisons/:id" element={<ComparisonPage />} />
            <Route path="imports/:id" element={<ImportPage />} />
            <Route path="runs/:id" element={<RunPage />} />
            <Route element={<Guard />}>
              <Route path="account" element={<AccountPage />} />
            </Route>
            <Route element={<Guard administrators />}>
              <Route path="new-project" element={<NewProjectPage />} />
              <Route path="fleets" element={<FleetsPage />} />
              <Route path="fleets/:name" element={<FleetPage />} />
              <Route path="users" element={<UsersPage />} />
            </Route>
            <Route path="*" element={<DeadEnd message="There is no page at this address." />} />
          </Route>
        </Routes>
      </BrowserRouter>
    </QueryClientProvider>
  </StrictMode>,
);
