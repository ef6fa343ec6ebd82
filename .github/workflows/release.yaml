# Publishes the image, the chart and the wheel under this repository's owner. See CONTRIBUTING.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Check the settings, and the tag against the tree
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY to the host of an OCI registry}"
          mkdir dist
          python -m tools.release notes "$GITHUB_REF_NAME" > dist/notes.md
      - run: python -m pip wheel --no-deps --wheel-dir dist .
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  publish:
    needs: [ci, wheel]
    runs-on: ubuntu-24.04
    timeout-minutes: 60 # arm64 is emulated
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3 # Helm uses these credentials too
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_TOKEN || github.token }}

      - name: Name what is published
        id: names
        run: |
          owner="$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" # registries take lower case only
          {
            echo "image=$owner/trial-watcher"
            echo "charts=oci://$owner" # Docker Hub allows no deeper path
            echo "version=${GITHUB_REF_NAME#v}"
          } >> "$GITHUB_OUTPUT"

      - name: Build the image, and push it with no tag
        id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          outputs: type=image,name=${{ steps.names.outputs.image }},push-by-digest=true,name-canonical=true,push=true
          sbom: true
          provenance: mode=max
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ steps.names.outputs.version }}
            org.opencontainers.image.licenses=Apache-2.0

      - name: Push the chart, tag the image, and make the release
        env:
          IMAGE: ${{ steps.names.outputs.image }}
          DIGEST: ${{ steps.image.outputs.digest }}
          CHARTS: ${{ steps.names.outputs.charts }}
          VERSION: ${{ steps.names.outputs.version }}
          GH_TOKEN: ${{ github.token }}
        run: |
          docker buildx imagetools inspect "$IMAGE@$DIGEST" --format '{{ json .SBOM }}' > dist/image-sbom.json
          python -m tools.release chart "$IMAGE" "$DIGEST" dist
          helm push "dist/trial-watcher-chart-$VERSION.tgz" "$CHARTS"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE@$DIGEST"
          cd dist
          sha256sum -- *.whl *.tgz image-sbom.json > SHA256SUMS
          printf '\nImage: %s\n\nChart: %s\n' "$IMAGE:$VERSION@$DIGEST" "$CHARTS/trial-watcher-chart" >> notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md \
            ./*.whl ./*.tgz image-sbom.json SHA256SUMS
