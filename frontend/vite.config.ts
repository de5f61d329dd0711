import { brotliCompressSync, constants, gzipSync } from "node:zlib";

import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/** The server sends these in place of the originals, to browsers that take them. */
function compressed(): Plugin {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };
  return {
    name: "compressed",
    async writeBundle({ dir }, bundle) {
      for (const name of Object.keys(bundle).filter((each) => /\.(js|css)$/.test(each))) {
        const path = `${dir ?? "."}/${name}`;
        const content = await this.fs.readFile(path);
        await this.fs.writeFile(`${path}.gz`, gzipSync(content, { level: 9 }));
        await this.fs.writeFile(`${path}.br`, brotliCompressSync(content, { params }));
      }
    },
  };
}

export default defineConfig({
  plugins: [react(), compressed()],
  build: {
    // Plotly is one large chunk, fetched only by pages that draw a chart.
    chunkSizeWarningLimit: 1300,
    // The security policy allows no data: address.
    assetsInlineLimit: 0,
  },
});
