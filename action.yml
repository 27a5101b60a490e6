name: checkrein
description: Judges a pull request by the repository's policy for coding agents
inputs:
  base:
    description: What the branch is compared with. Check out with fetch-depth 0.
    default: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref || github.event.repository.default_branch) }}
runs:
  using: composite
  steps:
    - name: Install checkrein
      shell: bash
      run: |
        if ! command -v checkrein; then
          # In the project's own folder, its rust-toolchain.toml would pick the compiler.
          cd "$GITHUB_ACTION_PATH"
          cargo install --locked --path . --root "$RUNNER_TEMP/checkrein"
          echo "$RUNNER_TEMP/checkrein/bin" >>"$GITHUB_PATH"
        fi
    - name: Check the branch and the allowlists
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        GH_TOKEN: ${{ github.token }}
      run: |
        status=0
        checkrein check --base "$BASE" --format github || status=$?
        allowlist lint --base "$BASE" --format github || status=$?
        exit "$status"
