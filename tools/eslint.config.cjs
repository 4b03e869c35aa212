// tools/lint.py installs ESLint, and puts it on NODE_PATH.
module.exports = [require("@eslint/js").configs.recommended];
