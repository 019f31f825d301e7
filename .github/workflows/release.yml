# A tag such as v0.1.0 makes a draft release with a binary for each platform. A manual run only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A binary needs a glibc at least as new as its builder's, so these are the oldest runners.
          - { runner: ubuntu-22.04, platform: linux-amd64 }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64 }
          - { runner: macos-15-intel, platform: darwin-amd64 }
          - { runner: macos-15, platform: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      ARCHIVE: rrun-${{ matrix.platform }}.tar.gz
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --release
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(target/release/rrun version --output short)" = "$GITHUB_REF_NAME"
      - name: Render an example with real helm
        run: |
          scripts/tools helm
          RRUN_TOOLS=$PWD/.tools target/release/rrun examples/platform/deploy.rhai -e staging template >rendered.yaml
          grep -q 'kind: Deployment' rendered.yaml
      - name: Pack
        run: |
          mkdir -p stage/completions
          cp target/release/rrun README.md LICENSE* stage
          for shell in bash zsh fish; do
            stage/rrun completion "$shell" >"stage/completions/rrun.$shell"
          done
          (cd stage && tar -czf "../$ARCHIVE" -- *)
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.ARCHIVE }}

  publish:
    if: github.ref_type == 'tag'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum rrun-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes rrun-*.tar.gz SHA256SUMS
