#!/usr/bin/env bash
# This script packages the chart with the published image as the default of image.repository.
#
# Usage: package-chart.sh IMAGE_REPOSITORY DESTINATION
set -euo pipefail

repository=${1:?Give the repository of the image, without a tag.}
destination=${2:?Give the folder for the package.}

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$(dirname "$0")/../../charts/ebbtide" "$copy"

# Other values are also called repository, so the edit is limited to the block of the image.
sed "/^image:$/,/^$/ s|^  repository: \"\"$|  repository: \"$repository\"|" \
  "$copy/ebbtide/values.yaml" >"$copy/values.yaml"
mv "$copy/values.yaml" "$copy/ebbtide/values.yaml"

# Rendering fails if image.repository is still empty, or if the schema refuses it.
helm template "$copy/ebbtide" >/dev/null
helm package "$copy/ebbtide" --destination "$destination"
