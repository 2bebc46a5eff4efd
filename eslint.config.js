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
  { files: ["tests/**/*.{js,mjs}"], languageOptions: { globals: globals.nodeBuiltin } },
];
