#!/usr/bin/env bash
# release.sh [--no-cuda] [--push] [--url URL] REGISTRY [FOLDER]: writes a release's files, and prints their folder.
#
# The chart and install.yaml name images in REGISTRY, and the krew manifest an archive under URL.
. "$(dirname "$0")/../../e2e/env.sh"
umask 022

usage='usage: ./dev release [--no-cuda] [--push] [--url URL] REGISTRY [FOLDER]'
image_options=() push='' url='' operands=()
while (($#)); do
  case $1 in
    --no-cuda) image_options=(--no-cuda) ;;
    --push) push=push ;;
    --url)
      [[ ${2:-} == http?(s)://+([^[:space:]]) ]] || die "--url takes an http or https address"
      url=$2 && shift
      ;;
    -h | --help) echo "$usage" && exit ;;
    -*) die "there is no option $1; $usage" ;;
    *) operands+=("$1") ;;
  esac
  shift
done
((${#operands[@]} == 1 || ${#operands[@]} == 2)) || die "$usage"
registry=${operands[0]%/} folder=$(realpath --canonicalize-missing -- "${operands[1]:-$CACHE/dist}")
[[ $registry =~ ^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$ ]] ||
  die "'$registry' is no registry: give a host and perhaps a path, in lower case, such as registry.example.com/ml"
((${#operands[@]} == 2)) || rm -rf "$folder"
[[ ! -e $folder || (-d $folder && ! $(ls -A "$folder")) ]] || die "$folder holds something: name a new or an empty folder"

version=$(awk -F '"' '/^version = / {print $2; exit}' "$ROOT/Cargo.toml")
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

check_versions() {
  local file line
  while read -r file line; do
    grep --quiet --fixed-strings "$line" "$ROOT/$file" || die "Cargo.toml has the version $version, but $file lacks: $line"
  done <<END
charts/cultivar/Chart.yaml version: $version
charts/cultivar/Chart.yaml appVersion: $version
python/src/cultivar/__init__.py __version__ = "$version"
python/pyproject.toml "cultivar-cli==$version"
python/cli/pyproject.toml version = "$version"
END
}

write_images() {
  local archives archive copy
  archives=$("$ROOT/images/pack/images.sh" "${image_options[@]}")
  while read -r archive; do
    copy=$folder/$(basename "$archive" .tar)-$version.oci.tar
    ln "$archive" "$copy" 2>/dev/null || cp "$archive" "$copy"
  done <<<"$archives"
}

write_chart() {
  step "Packaging the chart"
  cp --recursive --dereference "$ROOT/charts/cultivar" "$work/chart"
  sed --in-place "s|^  registry: .*|  registry: \"$registry\"|; s|^  tag: .*|  tag: \"$version\"|" "$work/chart/values.yaml"
  helm package "$work/chart" --destination "$folder" >/dev/null
  {
    echo "# Cultivar $version. Apply it with: kubectl apply --server-side --filename install.yaml"
    echo "# Deleting what this file lists deletes the CRDs, and with them every Experiment."
    printf -- '---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: cultivar-system\n'
    helm template cultivar "$folder/cultivar-$version.tgz" --namespace cultivar-system |
      grep --invert-match 'app.kubernetes.io/managed-by: Helm$'
  } >"$folder/install.yaml"
  local name
  for name in operator agent; do
    grep --quiet --fixed-strings "$registry/cultivar-$name:$version" "$folder/install.yaml" ||
      die "the packaged chart doesn't name the $name's image in $registry"
  done
}

write_plugin() {
  local architecture archive
  architecture=$(dpkg --print-architecture) archive=kubectl-cultivar-$version-linux-$architecture.tar.gz
  install -D --strip --target-directory "$work/plugin" "$PLUGINS"/kubectl{,_complete}-cultivar
  cp "$ROOT/LICENSE" "$work/plugin"
  install -D -m 644 --target-directory "$work/plugin/echarts" "$ROOT"/crates/cli/src/report/echarts/{LICENSE,NOTICE}
  tar --create --directory "$work/plugin" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner \
    LICENSE echarts kubectl{,_complete}-cultivar | gzip --no-name >"$folder/$archive"
  url=${url:-file://$folder}
  cat >"$folder/cultivar.yaml" <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: cultivar
spec:
  version: v$version
  shortDescription: Run and read hyper-parameter searches
  description: |
    Runs, follows and steers Cultivar's Experiments, and downloads their checkpoints and results.
  platforms:
  - selector:
      matchLabels: {os: linux, arch: $architecture}
    uri: ${url%/}/$archive
    sha256: "$(sha256sum <"$folder/$archive" | cut -d' ' -f1)"
    bin: kubectl-cultivar
END
}

# bill NAME SOURCE
bill() {
  SYFT_CHECK_FOR_APP_UPDATE=false "$CACHE/syft/bin/syft" scan "$2" --quiet --source-name "$1" --source-version "$version" \
    --output "spdx-json=$folder/$1-$version.spdx.json"
}

write_bills() {
  step "Writing the bills of materials"
  local archive
  bill cultivar-crates "file:$ROOT/Cargo.lock"
  bill cultivar-page "file:$ROOT/crates/cli/src/report/echarts/package-lock.json"
  for archive in "$folder"/*.oci.tar; do bill "$(basename "$archive" "-$version.oci.tar")" "oci-archive:$archive"; done
}

check_versions
"$ROOT/e2e/scripts/install.sh" debian tools syft ${push:+registry}
mkdir -p "$folder"
write_images
write_chart
"$ROOT/images/release/wheels.sh" "$folder"
write_plugin
write_bills
(cd "$folder" && sha256sum -- *) >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" "$folder"
[[ -z $push ]] || "$ROOT/images/release/push.sh" "$folder" "$registry"
echo "$folder"
