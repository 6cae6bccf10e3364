// Starts `core lsp` for .arch files.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start() {
  const command = vscode.workspace.getConfiguration("layerline").get("path");
  client = new LanguageClient(
    "layerline",
    "Layerline",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "layerline" }], synchronize: { configurationSection: "layerline" } },
  );
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      "Layerline's server did not start. Install Layerline with the extra lsp, and set layerline.path to its program core.",
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

async function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("layerline.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("layerline.path") && restart()),
  );
  await start();
}

module.exports = { activate, deactivate: stop };
