"use strict";

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @param {vscode.ExtensionContext} context */
exports.activate = async (context) => {
  const server = { command: vscode.workspace.getConfiguration("nyash").get("path"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "nyash" }));
  const client = new LanguageClient("nyash", "Nyash", server, { documentSelector });
  context.subscriptions.push(client);
  await client.start();
};
