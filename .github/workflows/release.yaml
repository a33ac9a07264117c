# This workflow publishes the image, the chart and the wheel. See docs/contributing/releasing.md.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  prepare:
    name: Check the versions and the settings
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.check.outputs.version }}
      helm-version: ${{ steps.check.outputs.helm-version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: check
        run: hack/release/check.sh "$GITHUB_REF_NAME" >>"$GITHUB_OUTPUT"
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          REGISTRY_USERNAME: ${{ vars.REGISTRY_USERNAME }}
          HAS_REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD != '' }}

  checks:
    name: Checks
    needs: prepare
    uses: ./.github/workflows/checks.yaml

  image:
    name: Publish the image
    needs: [prepare, checks]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    outputs:
      digest: ${{ steps.build.outputs.digest }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v4
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v4
      - name: Log in to the registry
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - id: build
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          tags: ${{ vars.REGISTRY }}/ebbtide:${{ needs.prepare.outputs.version }}
          labels: |
            org.opencontainers.image.version=${{ needs.prepare.outputs.version }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}

  chart:
    name: Publish the chart
    # The chart names the image, so the image has to exist first.
    needs: [prepare, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      VERSION: ${{ needs.prepare.outputs.version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v5
        with:
          version: v${{ needs.prepare.outputs.helm-version }}
      - run: hack/release/package-chart.sh "$REGISTRY/ebbtide" dist
      - name: Log in to the registry
        run: helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
        env:
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - run: helm push "dist/ebbtide-$VERSION.tgz" "oci://$REGISTRY/charts"

  release:
    name: Publish the wheel in a release
    # This job comes last, so that a release never names something that was not published.
    needs: [prepare, image, chart]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/build"
          "$RUNNER_TEMP/build/bin/pip" install --require-hashes -r requirements/build.txt
          "$RUNNER_TEMP/build/bin/hatchling" build --target wheel --directory dist
      - name: Create the release
        run: |
          gh release create "v$VERSION" dist/*.whl --verify-tag --title "Ebbtide $VERSION" --notes-file - <<NOTES
          - Image: \`$REGISTRY/ebbtide:$VERSION@$DIGEST\`
          - Chart: \`oci://$REGISTRY/charts/ebbtide\`, version \`$VERSION\`
          NOTES
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          REGISTRY: ${{ vars.REGISTRY }}
          VERSION: ${{ needs.prepare.outputs.version }}
          DIGEST: ${{ needs.image.outputs.digest }}
