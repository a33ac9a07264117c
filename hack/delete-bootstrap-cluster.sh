#!/usr/bin/env bash
# This script deletes the kind cluster of `make tilt-up`.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/kind.sh

require_docker
require kind

cluster_exists || { echo "There is no kind cluster named $cluster."; exit; }
kind delete cluster --name "$cluster"
