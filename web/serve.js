// `node serve.js PORT` serves target/web on loopback. Port 0 takes a free one.

import { context } from "esbuild";

const server = await context({});
const { port } = await server.serve({ servedir: "../target/web", host: "127.0.0.1", port: Number(process.argv[2]) });
console.log(`The playground is at http://127.0.0.1:${port}/`);
