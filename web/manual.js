// Makes pages of the site from the tour and the parts of the manual that it leads to.

import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { deflateSync } from "node:zlib";
import { Marked, Renderer } from "marked";

const DOCS = "../docs";

/** @param {string} outdir */
export async function writeManual(outdir) {
  const template = await readFile("src/manual/page.html", "utf8");
  await mkdir(outdir, { recursive: true });
  await cp(`${DOCS}/images`, `${outdir}/images`, { recursive: true });
  // The loop also comes to the pages that are added on its way.
  const pages = new Set(["tour"]);
  for (const name of pages) {
    const text = await readFile(`${DOCS}/${name}.md`, "utf8");
    const parts = { title: /^# (.*)/.exec(text)?.[1] ?? name, body: render(text, name === "tour", pages) };
    const page = template.replace(/\{(title|body)\}/g, (_, /** @type {"title" | "body"} */ part) => parts[part]);
    await writeFile(`${outdir}/${name}.html`, page);
  }
}

/**
 * @param {string} text
 * @param {boolean} hasRunnableCode Its examples need nothing that the playground lacks.
 * @param {Set<string>} pages Gains the pages that the text links to.
 */
function render(text, hasRunnableCode, pages) {
  /** @type {import("marked").RendererObject} */
  const renderer = {
    heading({ tokens, depth, text }) {
      const id = text.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-");
      return `<h${depth} id="${id}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
    },
    link({ href, tokens }) {
      const label = this.parser.parseInline(tokens);
      const match = /^(?:([\w-]+)\.md)?(#[\w-]+)?$/.exec(href);
      // The rest of the repository is not on the site.
      if (!match) return label;
      const [, page, anchor = ""] = match;
      if (page) pages.add(page);
      return `<a href="${page ? `${page}.html` : ""}${anchor}">${label}</a>`;
    },
    code(token) {
      const block = new Renderer().code(token);
      if (!hasRunnableCode || token.lang !== "nyash") return block;
      const program = deflateSync(`${token.text}\n`).toString("base64url");
      return `${block}<p class="try"><a href="../#program=${program}">Open in the playground</a></p>\n`;
    },
  };
  return new Marked({ renderer }).parse(text, { async: false });
}
