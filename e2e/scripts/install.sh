#!/usr/bin/env bash
# install.sh PART...: installs the lists in e2e/packages (debian, tools, libtorch, cuda, python, linters...).
. "$(dirname "$0")/../env.sh"

# The lists of what the images hold are beside their recipes.
packages() {
  local folder=e2e/packages
  [[ $1 != @(libtorch|cuda) ]] || folder=images/contents
  grep -v '^#' "$ROOT/$folder/$1.txt"
}

install_debian() {
  local package substitute missing=()
  command -v dpkg-query >/dev/null || die "./dev needs Debian, for the packages in e2e/packages/debian.txt"
  while read -r package substitute; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      { [[ $substitute ]] && command -v "$substitute" >/dev/null; } ||
      missing+=("$package")
  done < <(packages "${1:-debian}")
  ((${#missing[@]})) || return 0
  can_be_root || die "only root can install these packages of Debian's: ${missing[*]}"
  step "Installing from Debian: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Fills FOLDER from LIST with INSTALLER. The stamp comes last, so an interrupted install is done again.
install_list() {
  local list=$1 folder=$2 installer=$3 specs
  mapfile -t specs < <(packages "$list")
  [[ -f $folder/.installed && $(<"$folder/.installed") == "${specs[*]}" ]] && return
  step "Installing ${specs[*]}"
  rm -rf "$folder"
  "$installer" "$folder" "${specs[@]}"
  echo "${specs[*]}" >"$folder/.installed"
}

# Debian's Python has no pip outside a virtual environment.
from_pypi() {
  local venv=$CACHE/pip
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --no-deps --no-compile --target "$@"
  rm -rf "$venv"
}

from_conda_forge() {
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >/dev/null
  else
    install_list rattler "$CACHE/rattler" from_pypi
    PYTHONPATH=$CACHE/rattler python3 "$ROOT/e2e/scripts/conda_install.py" "$@"
  fi
}

# For the tests' Python, whose PyTorch they use. Pods can't write bytecode, and most of Transformers' models are never read.
beside_python() {
  local python=$ROOT/e2e/scripts/python.sh
  "$python" -B -m pip install --quiet --root-user-action ignore --no-deps --no-compile --target "$@"
  "$python" -B -m compileall -qq -j 0 -x '/tests/|/transformers/models/(?!auto/|llama/)' "$1"
}

# Unpacks Debian's PACKAGE into FOLDER. That takes no root, and starts no service.
unpack() {
  local folder=$CACHE/$1 package=$2
  [[ -d $folder ]] && return
  step "Unpacking Debian's $package"
  rm -rf "$folder.new" && mkdir -p "$folder.new/lists/partial"
  local apt=(apt-get -qq -o "Dir::State::Lists=$folder.new/lists" -o "Dir::Cache=$folder.new")
  (cd "$folder.new" && "${apt[@]}" update && "${apt[@]}" download "$package" && dpkg-deb --extract ./*.deb .) 2>/dev/null ||
    die "could not download Debian's $package"
  mv "$folder"{.new,}
}

# On the Python that the pods use.
from_pypi_in_venv() {
  "$CACHE/python/bin/python" -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# Optuna's Gaussian process needs that Python's PyTorch.
from_pypi_with_torch() {
  "$CACHE/python/bin/python" -m venv --system-site-packages "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

install_kubernetes() {
  local folder=$CACHE/kubernetes-$CULTIVAR_KUBERNETES
  [[ -e $folder/.installed ]] && return
  step "Installing Kubernetes $CULTIVAR_KUBERNETES"
  rm -rf "$folder"
  from_conda_forge "$folder" kubernetes-{client,node,server}="$CULTIVAR_KUBERNETES"
  touch "$folder/.installed"
}

install_linters() {
  { cargo fmt --version && cargo clippy --version; } &>/dev/null || rustup component add rustfmt clippy
  install_list linters "$CACHE/linters" from_conda_forge
}

[[ $(uname -sm) == "Linux x86_64" ]] || die "./dev runs on Linux x86_64, and this is $(uname -sm)"
one_at_a_time install
for part; do
  case $part in
    debian | linters | kubernetes) "install_$part" ;;
    cluster) install_debian cluster ;;
    registry)
      install_debian registry
      unpack registry docker-registry
      ;;
    prometheus) unpack prometheus prometheus ;;
    argocd) install_list argocd "$CACHE/argocd" from_conda_forge ;;
    buildah) install_debian buildah ;;
    actionlint | syft) install_list "$part" "$CACHE/$part" from_conda_forge ;;
    dataset) unpack dataset dataset-fashion-mnist ;;
    stores) install_debian fuse; install_list stores "$CACHE/stores" from_conda_forge ;;
    sysroot-*) unpack myhostname libnss-myhostname; install_list "$part" "$CACHE/$part" from_conda_forge ;;
    ray) install_list ray "$CACHE/ray" from_pypi_in_venv ;;
    trackers)
      install_list python "$CACHE/python" from_conda_forge
      install_list trackers "$CACHE/trackers" from_pypi_in_venv
      ;;
    tuners)
      install_list python "$CACHE/python" from_conda_forge
      install_list tuners "$CACHE/tuners" from_pypi_with_torch
      ;;
    tools) install_list tools "$TOOLS" from_conda_forge ;;
    audit | page-linters | python) install_list "$part" "$CACHE/$part" from_conda_forge ;;
    frameworks)
      install_list python "$CACHE/python" from_conda_forge
      install_list frameworks "$CACHE/frameworks" beside_python
      ;;
    libtorch) install_list libtorch "$(dirname "$LIBTORCH")" from_pypi ;;
    cuda | libtorch-python) install_list "$part" "$CACHE/$part" from_pypi ;;
    *) die "nothing called $part to install" ;;
  esac
done
