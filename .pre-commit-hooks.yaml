- id: checkrein
  name: checkrein
  description: Judges the commit by the rules in .ai/policy.toml
  entry: checkrein check --staged
  language: rust
  minimum_pre_commit_version: 3.2.0
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  verbose: true
- id: checkrein-commit-msg
  name: checkrein commit message
  description: Marks an agent's commit, and adds waivers as trailers
  entry: checkrein commit-msg
  language: rust
  minimum_pre_commit_version: 3.2.0
  stages: [commit-msg]
- id: allowlist-lint
  name: allowlist lint
  description: Checks the policy and the agents' definitions
  entry: allowlist lint
  language: rust
  minimum_pre_commit_version: 3.2.0
  stages: [pre-commit]
  files: ^\.(ai|claude|codex|cursor|gemini|github)/
  pass_filenames: false
