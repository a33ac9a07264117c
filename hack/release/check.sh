#!/usr/bin/env bash
# This script checks that a tag can be released, and names every problem that it finds.
# If there is none, it prints the outputs of the release workflow's first job.
#
# Usage: REGISTRY=HOST/PATH REGISTRY_USERNAME=NAME HAS_REGISTRY_PASSWORD=true check.sh TAG
set -euo pipefail
cd "$(dirname "$0")/../.."

tag=${1:?Give the tag, such as v1.2.3.}
version=${tag#v}
problems=()

check_version() {
  local file=$1 field=$2 found
  found=$(sed -nE "s/^$field( =|:) \"?([^\"]*)\"?$/\2/p" "$file")
  [[ $found == "$version" ]] || problems+=("The tag is $tag, but $field in $file is $found.")
}

if [[ $tag =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]; then
  check_version src/ebbtide/__init__.py __version__
  check_version charts/ebbtide/Chart.yaml version
  check_version charts/ebbtide/Chart.yaml appVersion
else
  problems+=("The tag must have the form v1.2.3, and $tag does not.")
fi

# A host has a dot or a port. Docker would read any other word as an account on its own registry.
host='[a-z0-9-]+((\.[a-z0-9-]+)+(:[0-9]+)?|:[0-9]+)'
example=registry.example.com/platform
if [[ -z ${REGISTRY:-} ]]; then
  problems+=("The repository variable REGISTRY is not set. Set it to a host and a path, such as $example.")
elif [[ ! $REGISTRY =~ ^$host(/[a-z0-9._-]+)*$ ]]; then
  problems+=("The repository variable REGISTRY must be a host and a path in lower case, such as $example.")
fi
[[ -n ${REGISTRY_USERNAME:-} ]] || problems+=("The repository variable REGISTRY_USERNAME is not set.")
[[ ${HAS_REGISTRY_PASSWORD:-} == true ]] || problems+=("The repository secret REGISTRY_PASSWORD is not set.")

if ((${#problems[@]})); then
  printf '%s\n' "${problems[@]}" "Nothing was published. See docs/contributing/releasing.md." >&2
  exit 1
fi
echo "version=$version"
echo "helm-version=$(sed -n 's/^ARG HELM_VERSION=//p' Dockerfile)"
