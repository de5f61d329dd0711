import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // Plotly is one large chunk, fetched only by pages that draw a chart.
  build: { chunkSizeWarningLimit: 1300 },
});
