#!/usr/bin/env bash
# This script builds the operator's image with the first builder that works, and passes its
# arguments to that builder. IMAGE names the result, and BASE_IMAGE replaces the base image.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(sed -n 's/^__version__ = "\(.*\)"$/\1/p' src/ebbtide/__init__.py)
image=${IMAGE:-ebbtide:$version}

if docker info >/dev/null 2>&1; then
  build=(docker build)
elif command -v buildah >/dev/null; then
  build=(buildah build --layers)
elif command -v podman >/dev/null; then
  build=(podman build)
else
  echo "Building the image needs a running Docker engine, buildah or podman." >&2
  exit 1
fi

"${build[@]}" --tag "$image" ${BASE_IMAGE:+"--build-arg=BASE_IMAGE=$BASE_IMAGE"} "$@" .
echo "Built $image"
