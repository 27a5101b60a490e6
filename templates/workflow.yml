name: checkrein
on: [pull_request, merge_group]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref) }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install checkrein
        run: INSTALL
      - run: printf '%s\n' "$PWD/node_modules/.bin" "$PWD/.venv/bin" >>"$GITHUB_PATH"
      - run: checkrein check --base "$BASE" --format github
      - run: allowlist lint --base "$BASE" --format github
      - run: checkrein sync --check
