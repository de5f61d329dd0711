import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Route, Routes } from "react-router";

import { queryClient } from "./api/session";
import { NotFound } from "./components/states";
import { Shell } from "./components/Shell";
import { AccountPage } from "./pages/AccountPage";
import { ComparisonPage } from "./pages/ComparisonPage";
import { FindingPage } from "./pages/FindingPage";
import { LoginPage } from "./pages/LoginPage";
import { ProjectPage } from "./pages/ProjectPage";
import { ProjectsPage } from "./pages/ProjectsPage";
import { RunPage } from "./pages/RunPage";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";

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
            <Route path="account" element={<AccountPage />} />
            <Route path="projects/:name" element={<ProjectPage />} />
            <Route path="findings/:id" element={<FindingPage />} />
            <Route path="comparisons/:id" element={<ComparisonPage />} />
            <Route path="runs/:id" element={<RunPage />} />
            <Route path="*" element={<NotFound message="There is no page at this address." />} />
          </Route>
        </Routes>
      </BrowserRouter>
    </QueryClientProvider>
  </StrictMode>,
);
