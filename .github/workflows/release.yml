# Builds a draft release. A platform on which the tests fail gets no files.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, platform: linux-x64 }
          - { os: ubuntu-24.04-arm, platform: linux-arm64 }
          - { os: macos-latest, platform: darwin-arm64 }
          - { os: macos-15-intel, platform: darwin-x64 }
          - { os: windows-latest, platform: win32-x64 }
    runs-on: ${{ matrix.os }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - run: cargo test --locked
      - run: pipx run maturin build --release --out dist
      - run: cargo install --locked --path . --root stage
      - run: tar -czf "dist/checkrein-$PLATFORM.tar.gz" -C stage/bin .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
  draft:
    needs: build
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Pack for npm
        run: |
          pairs=()
          for platform in linux-x64 linux-arm64 darwin-arm64; do
            [ -f "dist/checkrein-$platform.tar.gz" ] || continue
            mkdir -p "stage/$platform"
            tar -xzf "dist/checkrein-$platform.tar.gz" -C "stage/$platform"
            pairs+=("$platform=stage/$platform")
          done
          packaging/npm/pack dist "${pairs[@]}"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
