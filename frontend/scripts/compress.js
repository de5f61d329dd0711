// The server sends these in place of the originals, to browsers that take them.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";

const FOLDER = "dist/assets";
const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };

for (const name of readdirSync(FOLDER).filter((each) => /\.(js|css)$/.test(each))) {
  const content = readFileSync(`${FOLDER}/${name}`);
  writeFileSync(`${FOLDER}/${name}.gz`, gzipSync(content, { level: 9 }));
  writeFileSync(`${FOLDER}/${name}.br`, brotliCompressSync(content, { params }));
}
