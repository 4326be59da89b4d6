import js from "@eslint/js";

// tsc knows the browser's globals, and finds undefined names there.
export default [js.configs.recommended, { files: ["page/*.js"], rules: { "no-undef": "off" } }];
