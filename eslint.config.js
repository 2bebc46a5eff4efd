"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  // web/ has settings of its own, for TypeScript.
  { ignores: ["target/", "web/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["bench/**/*.js", "editors/**/*.js", "eslint.config.js"],
    languageOptions: { sourceType: "commonjs", globals: { console: "readonly", process: "readonly" } },
  },
  // The nodes of this interpreter share one signature, whether they use all of it or not.
  { files: ["bench/ordinary/objects/main.js"], rules: { "no-unused-vars": ["error", { args: "none" }] } },
  { files: ["tests/**/*.{js,mjs}"], languageOptions: { globals: globals.nodeBuiltin } },
];
