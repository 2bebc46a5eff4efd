"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["bench/**/*.js", "editors/**/*.js", "eslint.config.js"],
    languageOptions: { sourceType: "commonjs", globals: { console: "readonly", process: "readonly" } },
  },
  { files: ["tests/**/*.{js,mjs}"], languageOptions: { globals: globals.nodeBuiltin } },
];
