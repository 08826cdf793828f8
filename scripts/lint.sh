#!/usr/bin/env bash
# Every linter, on every file that git knows of or would add. Run it as `./dev lint`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "lint: clang-format"
files '*.cc' '*.h' | xargs clang-format --dry-run --Werror

echo "lint: ruff"
ruff format --check --quiet
ruff check --quiet

echo "lint: mypy"
# One run for each example, since their scripts share names.
files 'python/*.py' 'bench/*.py' 'scripts/*.py' | xargs mypy
for example in $(files 'examples/*.py'); do mypy "$example"; done

echo "lint: clang-tidy"
python scripts/tidy.py "$RUNG_BUILD"
