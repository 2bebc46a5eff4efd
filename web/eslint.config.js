import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(js.configs.recommended, typescript.configs.strict, {
  // The compiler finds undefined names, in the JavaScript too.
  rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-undef": "off" },
});
