// The twin of server.nyash, for Bun.
/* global Bun, Response, URL */
"use strict";

const server = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch(request) {
    const url = new URL(request.url);
    if (url.pathname !== "/hello") return new Response("no such page", { status: 404 });
    return Response.json({ greeting: url.searchParams.get("name"), isKnown: true });
  },
});
console.log(String(server.port));
