import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  resolve: { alias: { "@": "/src" } },
  build: {
    // Plotly is one large chunk, fetched only by pages that draw a chart.
    chunkSizeWarningLimit: 1300,
    // The security policy allows no data: address.
    assetsInlineLimit: 0,
  },
});
