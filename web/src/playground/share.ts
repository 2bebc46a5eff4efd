// A link carries its program after the `#`, which no server sees: UTF-8, deflated, in base64url.

const PREFIX = "#program=";
/** A short link can inflate to gigabytes. */
const MAX_BYTES = 1_000_000;

export async function linkTo(source: string): Promise<string> {
  const plain = new Blob([source]);
  if (plain.size > MAX_BYTES) throw new Error("This program is too long for a link.");
  const packed = await new Response(plain.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  return new URL(PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

/** The program in the page's address, if there is one. Rejects if it is damaged or too long. */
export async function linkedProgram(): Promise<string | undefined> {
  if (!location.hash.startsWith(PREFIX)) return undefined;
  const binary = atob(location.hash.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
  const packed = Uint8Array.from(binary, (byte) => byte.charCodeAt(0));
  const parts: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  const gather = new WritableStream<Uint8Array<ArrayBuffer>>({
    write(part) {
      size += part.length;
      if (size > MAX_BYTES) throw new Error("too long");
      parts.push(part);
    },
  });
  // Not through a `Response`, whose failure Firefox logs even when it is caught.
  await new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate")).pipeTo(gather);
  return new Blob(parts).text();
}
