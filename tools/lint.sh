#!/usr/bin/env bash
# Every linter, on the files that git knows of or would add. Run it as `./dev lint`.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
cd "$root"

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "lint: clang-format"
files '*.cc' '*.h' | xargs clang-format --dry-run --Werror

echo "lint: biome"
(cd dashboard/page && "$RUNG_PAGE_TOOLS/bin/biome" check --error-on-warnings)

echo "lint: ruff"
ruff format --check --quiet
ruff check --quiet

echo "lint: mypy"
files 'python/*.py' 'bench/*.py' 'packaging/*.py' 'script/*.py' 'tools/*.py' | xargs mypy
mypy trainer/kit/__main__.py trainer/kit/trainer_kit
# One run for each example, since their scripts share names.
for example in $(files 'examples/*.py'); do mypy "$example"; done

RUNG_CLANG_OPTIONS=$(clang_options)
RUNG_CUDA_HEADERS=$(environment_for "$root/tests/gpu/cuda_headers.yml")/targets/x86_64-linux/include
export RUNG_CLANG_OPTIONS RUNG_CUDA_HEADERS
python tools/missing_includes.py "$RUNG_BUILD" "$cache/includes" "$@"
python tools/tidy.py "$RUNG_BUILD" "$cache/tidy" "$@"
