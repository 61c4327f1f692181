import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Build elements instead, so that text stays text.",
}));

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc checks names against the DOM's own declarations.
      "no-undef": "off",
      "no-restricted-properties": ["error", ...markup],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: ["error", "smart"],
    },
  },
  {
    // These two run on other people's pages, and are served without their comment lines.
    files: ["src/web/public/script.js", "src/web/public/busuanzi/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-implicit-globals": ["error", { lexicalBindings: true }],
      "no-restricted-globals": ["error", "localStorage", "sessionStorage", "indexedDB"],
      "no-restricted-properties": ["error", ...markup, { object: "document", property: "cookie" }],
      "no-inline-comments": "error",
    },
  },
];
