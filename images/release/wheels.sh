#!/usr/bin/env bash
# wheels.sh [FOLDER [PLUGIN]]: writes the wheels of cultivar and cultivar-cli, the latter of a PLUGIN that is built already.
. "$(dirname "$0")/../../e2e/env.sh"
folder=$(realpath --canonicalize-missing "${1:-$CACHE/wheels}")
plugin=${2:-$PLUGINS/kubectl-cultivar}
if [[ ! ${2:-} ]]; then
  "$ROOT/e2e/scripts/install.sh" python
  "$ROOT/e2e/scripts/build.sh" plugin
fi

work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
cp --recursive "$ROOT/python" "$work/sdk"
cp "$ROOT/python/LICENSE" "$work/sdk/cli"
install --strip "$plugin" "$work/sdk/cli/kubectl-cultivar"
glibc=$(getconf GNU_LIBC_VERSION | tr -dc '0-9.')
printf '[bdist_wheel]\nplat_name = manylinux_%s_%s\n' "${glibc//./_}" "$(uname -m)" >"$work/sdk/cli/setup.cfg"
"$ROOT/e2e/scripts/python.sh" -m pip wheel --quiet --no-deps --no-index --no-build-isolation --no-cache-dir \
  --wheel-dir "$folder" "$work/sdk" "$work/sdk/cli"
step "Wrote the wheels. Install them with: pip install $folder/*.whl 'cultivar[client]'"
