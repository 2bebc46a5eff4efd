"use strict";

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @param {vscode.ExtensionContext} context */
exports.activate = async (context) => {
  const command = vscode.workspace.getConfiguration("nyash").get("path");
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("nyash", {
      createDebugAdapterDescriptor: (session) =>
        new vscode.DebugAdapterExecutable(command, ["dap"], { cwd: session.workspaceFolder?.uri.fsPath }),
    }),
    vscode.debug.registerDebugConfigurationProvider("nyash", {
      // Without a launch.json the configuration is empty, and F5 debugs the open file.
      resolveDebugConfiguration: (_folder, given) =>
        given.request ? given : { ...given, type: "nyash", request: "launch", name: "This file", program: "${file}" },
    }),
  );

  const server = { command, args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "nyash" }));
  const client = new LanguageClient("nyash", "Nyash", server, { documentSelector });
  context.subscriptions.push(client);
  await client.start();
};
