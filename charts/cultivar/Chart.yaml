apiVersion: v2
name: cultivar
description: Hyper-parameter tuning and population based training on Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
# The CRDs' rules need optional types in CEL. e2e/tests/oldest-api.sh tries this release.
kubeVersion: ">=1.29.0-0"
keywords: [hyperparameter-tuning, machine-learning, population-based-training]
