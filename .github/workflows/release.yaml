name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    container:
      image: rust:1.95-bookworm
      volumes: ["/mnt:/mnt"]
    defaults:
      run: {shell: bash}
    env:
      XDG_CACHE_HOME: /mnt/cache
      # One login serves skopeo and helm.
      REGISTRY_AUTH_FILE: /tmp/auth.json
      HELM_REGISTRY_CONFIG: /tmp/auth.json
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - name: Check the tag, and take its notes from the changelog
      run: |
        version=${GITHUB_REF_NAME#v}
        grep --line-regexp --fixed-strings "version = \"$version\"" Cargo.toml
        awk -v version="$version" '/^## / {on = $2 == version; next} on' CHANGELOG.md >/tmp/notes.md
        test -s /tmp/notes.md
    - run: apt-get update && apt-get install --yes --no-install-recommends gh skopeo
    - name: Log in
      env:
        TOKEN: ${{ github.token }}
      run: skopeo login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$TOKEN"
    - name: Write the release, and push its images and chart
      run: |
        ./dev release --push --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" \
          "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" /mnt/dist
    - name: Attach the other files to a draft
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        rm /mnt/dist/*.oci.tar
        gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes-file /tmp/notes.md /mnt/dist/*
