#!/usr/bin/env bash
# demo-local.sh FILE: runs the demo's Experiment with no cluster and no root, and prints the best result.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
folder=$CACHE/demo data=/usr/share/datasets/fashion-mnist

if [[ ! -d $data ]]; then
  e2e/scripts/install.sh dataset
  data=$CACHE/dataset$data
fi
e2e/scripts/install.sh libtorch
e2e/scripts/build.sh local
export PATH=$PLUGINS:$PATH

# Left in place, an earlier run would be resumed, and found finished.
rm -rf "$folder" && mkdir "$folder"
sed "s|^  parameters:|&\n  - {name: data_dir, value: '$data'}|" "$1" >"$folder/experiment.yaml"
kubectl-cultivar run --local "$folder/experiment.yaml" --store "$folder/results"
kubectl-cultivar best --store "$folder/results" --download "$folder/model"
