//! The right list of changed files, in every shape of repository.

use serde_json::{Value, json};

use crate::support::{Repo, has};

const POLICY: &str = "version = 1\n[rules.all]\nwhen = '**'\nrequire = 'never'\nlevel = 'warn'\n";

/// The policy is put beside whatever is being asked, and ignored, so that it is in no list.
const ASK: &str = r#"
top=$(git rev-parse --show-toplevel 2>/dev/null) && mkdir -p "$top/.ai" && cp "$T/policy" "$top/.ai/policy.toml"
if [ "$1" = hook ]; then
  call='"tool_name": "Bash", "tool_input": {"command": "./work"}, "tool_use_id": "1"'
  echo "{\"session_id\": \"s\", \"cwd\": \"$PWD\", \"hook_event_name\": \"$2\", $call}" | checkrein-hook claude > "$T/got"
else
  checkrein check --format json "$@" > "$T/got" 2>&1
fi
exit 0
"#;

const PRELUDE: &str = r#"
cd "$T"; rmdir r; echo .ai > ignore; git config --global core.excludesFile "$T/ignore"
new() { git init -q "$@" r; cd r; mkdir src docs; }
base() { new "$@"; for f in src/a src/b docs/d log; do echo $f > $f; done; git add -A; git commit -qm base; }
edit() { for f; do echo "more $RANDOM" >> "$f"; done; }
save() { edit "$@"; git add -A; git commit -qm edit; }
list() { sh "$T/ask" "$@"; }
hook() { d=${1:-$(git rev-parse --git-path hooks)}; mkdir -p "$d"; printf '#!/bin/sh\nsh "$T/ask" --staged\n' > "$d/pre-commit"; chmod +x "$d/pre-commit"; }
start() { list hook SessionStart; list hook PreToolUse; }
since() { list hook PostToolUse; list hook Stop; }
"#;

fn answer(script: &str) -> Option<String> {
    let repo = Repo::bare_folder();
    repo.write("../policy", POLICY);
    repo.write("../ask", ASK);
    repo.ok(&format!("{PRELUDE}{script}"));
    std::fs::read_to_string(repo.outer.join("got")).ok()
}

fn assert_lists(last_step: &str, shapes: &[(&str, &[&str])]) {
    for (script, wanted) in shapes {
        let got = answer(&format!("{script}\n{last_step}")).unwrap_or_default();
        let report: Value =
            serde_json::from_str(&got).unwrap_or_else(|_| panic!("{script}\n{got}"));
        assert_eq!(report["changed"], json!(wanted), "{script}");
    }
}

const A: &[&str] = &["src/a"];

#[test]
fn uncommitted_work() {
    let submodule =
        "base; cd ..; mv r lib; base; git submodule -q add ../lib vendor; git commit -qm sub";
    let foreign = "base; edit src/a; export GIT_TEST_ASSUME_DIFFERENT_OWNER=1";
    assert_lists(
        "list",
        &[
            (
                "base; echo out/ > .git/info/exclude; mkdir -p out src/n/deep; edit src/a; git add -u; edit src/b src/n/deep/n out/o",
                &["src/a", "src/b", "src/n/deep/n"],
            ),
            (
                "new; edit src/a; git add src; edit src/b",
                &["src/a", "src/b"],
            ),
            ("base; git checkout -q --detach; edit src/a", A),
            (
                "base; git mv src/a docs/a; rm src/b",
                &["docs/a", "src/a", "src/b"],
            ),
            (
                "base; git config diff.relative true; git config status.showUntrackedFiles no; git config color.ui always; edit src/a docs/d src/n; cd src",
                &["docs/d", "src/a", "src/n"],
            ),
            (
                "base; edit src/b; git worktree add -q ../wt; cd ../wt; edit src/a",
                A,
            ),
            (
                "base; git worktree add -q .claude/worktrees/w; cd .claude/worktrees/w; edit src/a",
                A,
            ),
            (
                "base; git worktree add -q .claude/worktrees/w; edit .claude/worktrees/w/src/a",
                &[],
            ),
            (
                "base; cd ..; git clone -q --bare r b.git; git -C b.git worktree add -q ../wt main; cd wt; edit src/a",
                A,
            ),
            (&format!("{submodule}; edit vendor/src/a"), &["vendor"]),
            (&format!("{submodule}; cd vendor; edit src/a"), A),
            (
                "base; git switch -qc f; save src/a src/b; git switch -q main; save src/a; git merge -q f || true",
                &["src/a", "src/b"],
            ),
            (
                "base; git sparse-checkout set --no-sparse-index src; edit src/a",
                A,
            ),
            (
                "base; git sparse-checkout set --sparse-index src; edit src/a",
                A,
            ),
            (
                "base; git config core.splitIndex true; git update-index --split-index; edit src/a",
                A,
            ),
            (
                "git config --global feature.manyFiles true; git config --global index.skipHash true; base; edit src/a; git add -A",
                A,
            ),
            (
                "git config --global init.defaultRefFormat reftable; export GIT_DEFAULT_REF_FORMAT=reftable; base; edit src/a",
                A,
            ),
            ("base --object-format=sha256; edit src/a", A),
            (
                "base; save src/b; git clone -q --depth 1 file://$PWD ../c; cd ../c; edit src/a",
                A,
            ),
            (
                "base; git config uploadpack.allowFilter true; save src/b; git clone -q --filter=blob:none file://$PWD ../c; cd ../c; edit src/a",
                A,
            ),
            (
                r#"base; cd src; edit '[id]' café $'n\nl' 'q"t' 'two words' 日本語; git add -A"#,
                &[
                    "src/[id]",
                    "src/café",
                    "src/n\nl",
                    "src/q\"t",
                    "src/two words",
                    "src/日本語",
                ],
            ),
            (
                "base; git config core.autocrlf true; rm src/*; git checkout -q .; touch -t 203001010000 src/b; edit src/a",
                A,
            ),
            (
                r"base; printf 'w\r\n' > src/w; save log; echo '* text=auto' > .gitattributes; git add .gitattributes; git commit -qm text; touch -t 203001010000 src/w",
                &[],
            ),
            (
                "base; git config filter.up.clean 'tr a-z A-Z'; echo '*.bin filter=up' > .gitattributes; save x.bin; touch -t 203001010000 x.bin; edit src/a",
                A,
            ),
            ("base; edit src/n; git add -N src/n", &["src/n"]),
            (
                "base; git update-index --skip-worktree src/a; git update-index --assume-unchanged src/b; edit src/a src/b",
                &[],
            ),
            ("base; git config core.fileMode false; chmod +x src/a", &[]),
            ("base; edit src/a; : > .git/index.lock", A),
            (
                &format!("{foreign}; git config --global safe.directory $T/r"),
                A,
            ),
            (
                &format!(
                    "{foreign} GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=$T/r"
                ),
                A,
            ),
        ],
    );
    has(
        &answer(&format!("{foreign}; list")).unwrap(),
        &["error: ", "dubious ownership"],
    );
}

#[test]
fn the_commit_being_made() {
    let conflict = "base; git switch -qc f; save src/a AGENTS.md; git switch -q main; save src/a; git merge -q f || true";
    assert_lists(
        "",
        &[
            (
                "base; hook; edit src/a; git add -u; edit docs/d; git commit -qm m",
                A,
            ),
            ("new; hook; edit src/a; git add -A; git commit -qm m", A),
            ("base; hook; edit src/a src/n; git commit -qam m", A),
            (
                "base; hook; edit docs/d; git add -u; edit src/a; git commit -qm m --only src/a",
                A,
            ),
            (
                "base; hook; edit docs/d; git add -u; edit src/a; git commit -qm m --include src/a",
                &["docs/d", "src/a"],
            ),
            (
                "base; hook; git worktree add -q ../wt; cd ../wt; edit src/a; git commit -qam m",
                A,
            ),
            (
                "base; hook; edit docs/n src/a; git add -N docs/n; git add src/a; git commit -qm m",
                A,
            ),
            (
                "base; git config core.hooksPath .githooks; hook; edit src/a; git commit -qam m",
                A,
            ),
            (
                "base; export GIT_AUTHOR_DATE='1700000000 +0000'; save src/a log; hook; edit src/a; git commit -qa --amend --no-edit",
                &["log", "src/a"],
            ),
            (
                &format!(
                    "{conflict}; echo both > src/a; git add src/a; hook; git commit -qm merge"
                ),
                A,
            ),
        ],
    );
}

#[test]
fn what_a_conversation_changed() {
    let shapes = [
        ("base; edit src/a src/n; start", ""),
        ("base; edit src/a src/b; start; edit src/a", "src/a"),
        ("base; edit docs/d; start; edit src/a", "src/a"),
        ("base; start; save src/a; edit src/n", "src/a, src/n"),
        ("base; start; save log; edit src/a", "log, src/a"),
        ("base; start; edit src/a; echo src/a > src/a", ""),
        ("base; edit src/a; start; git commit -qam m", ""),
        ("new; edit src/a; start; edit src/n", "src/n"),
        (
            "base; save src/b; start; edit src/a; git commit -qa --amend --no-edit",
            "src/a",
        ),
        (
            "base; git clone -q . ../c; save src/b; cd ../c; start; git pull -q; edit src/a",
            "src/a",
        ),
        (
            "base; git clone -q . ../c; save src/b; cd ../c; start; save src/a; git pull -q --rebase",
            "src/a",
        ),
        (
            "base; git switch -qc f; save src/b; git switch -q main; start; git switch -q f; edit src/a",
            "src/a",
        ),
    ];
    for (script, wanted) in shapes {
        let got = answer(&format!("{script}; since")).unwrap();
        let listed = got
            .split_once("policy.toml:2): ")
            .and_then(|(_, rest)| rest.split_once(" changed"));
        assert_eq!(
            listed.map_or(got.as_str(), |(files, _)| files),
            wanted,
            "{script}"
        );
    }
}

#[test]
fn a_branch_is_judged_from_its_merge_base_and_a_shallow_clone_is_an_error() {
    let clone = "base; git switch -qc f; save src/a; git switch -q main; save src/b
        git clone -q --depth 1 --no-single-branch -b f file://$PWD ../c; cd ../c";
    has(
        &answer(&format!("{clone}; list --base origin/main")).unwrap(),
        &["shallow", "fetch-depth: 0"],
    );
    assert_lists(
        "list --base origin/main",
        &[(&format!("{clone}; git fetch -q --unshallow"), A)],
    );
}
