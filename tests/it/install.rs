//! `init`, `sync` and `uninstall`.

use crate::support::{DOCS_POLICY, Repo, has};

/// Every file with its content and mode, the git hooks included.
const FINGERPRINT: &str = "find . -type f ! -path './.git/*' -exec cksum {} + | sort; find .git/hooks -type f -perm -100 -exec cksum {} + | sort";

fn web_shop() -> Repo {
    Repo::with(&[
        (
            "package.json",
            r#"{"scripts": {"test": "vitest", "lint": "eslint ."}, "devDependencies": {"vitest": "4"}}"#,
        ),
        ("pnpm-lock.yaml", ""),
        (".changeset/config.json", "{}"),
        (".github/dependabot.yml", ""),
        ("src/price/a.ts", ""),
        ("src/misc/b.ts", ""),
        ("docs/price/ARCHITECTURE.md", "Prices.\n"),
    ])
}

#[test]
fn the_first_policy_fits_the_repository_and_does_not_nag() {
    let repo = web_shop();
    let preview = repo.ok("checkrein init --tickets --dry-run");
    has(
        &preview,
        &[
            "+++ b/.ai/policy.toml",
            "+++ b/.claude/settings.json",
            "+++ b/.git/hooks/pre-commit",
        ],
    );
    assert_eq!(repo.ok("git status --short"), "");
    repo.ok(
        "checkrein init --tickets; git add -A; git commit -qm init; allowlist lint --strict; checkrein sync --check",
    );
    has(
        &repo.read(".ai/policy.toml"),
        &[
            "docs/<domain>/ARCHITECTURE.md",
            "!src/misc/**",
            ".changeset/*.md",
            "dependabot[bot]",
            "changeset-release/*",
        ],
    );
    has(
        &repo.read("AGENTS.md"),
        &[
            "vitest",
            "`pnpm run test`",
            "docs/<domain>/ARCHITECTURE.md",
            "### Always",
            "### Never",
        ],
    );
    has(&repo.read("CLAUDE.md"), &["\n@AGENTS.md\n"]);
    repo.sh("echo x >> src/price/a.ts; git commit -qam x")
        .is(0, &["warning[docs]", "warning[changelog]"]);
    let before = repo.ok(FINGERPRINT);
    assert_eq!(repo.ok("checkrein init"), "Nothing to change.\n");
    assert_eq!(repo.ok(FINGERPRINT), before);
}

#[test]
fn uninstall_gives_back_every_byte_of_the_users_files() {
    let repo = Repo::with(&[
        (".ai/policy.toml", DOCS_POLICY),
        ("AGENTS.md", "\u{feff}# Ours\r\n\r\nNo final line end"),
        ("CLAUDE.md", "Be brief.\n"),
        (
            ".claude/settings.json",
            "{\r\n\t\"model\": \"x\",\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}\r\n\t\t]\r\n\t}\r\n}",
        ),
        (
            ".claude/agents/code-reviewer.md",
            "---\nname: code-reviewer\ndescription: Ours\ntools: Read\n---\n",
        ),
        (
            "lefthook.yml",
            "# ours\npre-commit:\n  commands:\n    format:\n      run: prettier\n",
        ),
        (
            ".pre-commit-config.yaml",
            "repos:\n- repo: local\n  hooks: []\n",
        ),
    ]);
    repo.write(
        ".git/hooks/pre-commit",
        "#!/usr/bin/env perl\nprint STDERR 'theirs';\n",
    );
    repo.ok("chmod +x .git/hooks/pre-commit");
    let before = repo.ok(FINGERPRINT);
    repo.ok("checkrein init");
    assert!(!repo.read("AGENTS.md").replace("\r\n", "").contains('\n'));
    has(
        &repo.read(".claude/settings.json"),
        &["say done", "\r\n\t\t\"PreToolUse\""],
    );
    assert_eq!(repo.ok("checkrein init"), "Nothing to change.\n");
    repo.ok("checkrein uninstall");
    assert_eq!(repo.ok(FINGERPRINT), before);
}

#[test]
fn a_file_that_cannot_be_parsed_stops_it_before_any_write() {
    for (path, text, complaint) in [
        (".claude/settings.json", "{\"a\": }", "line 1"),
        (".claude/settings.json", "{\"hooks\": []}", "not an object"),
        ("AGENTS.md", "<!-- checkrein:begin -->\n", "AGENTS.md:1"),
        ("lefthook.yml", "a: [", "not valid YAML"),
        (".ai/policy.toml", "version = 2", "version"),
    ] {
        let repo = Repo::with(&[(path, text)]);
        let before = repo.ok(FINGERPRINT);
        repo.sh("checkrein init").is(2, &[path, complaint]);
        assert_eq!(repo.ok(FINGERPRINT), before);
    }
}

#[test]
fn our_hook_runs_after_the_users_wherever_git_looks_and_however_theirs_ends() {
    for theirs in [
        "#!/bin/sh\ntouch ../ran\n",
        "#!/bin/sh\ntouch ../ran\nexit 0\n",
        "#!/bin/bash\nexec touch ../ran",
        "#!/usr/bin/env perl\nopen F, '>../ran';\n",
    ] {
        let repo = Repo::with_policy(DOCS_POLICY);
        repo.write(".githooks/pre-commit", theirs);
        repo.ok("chmod +x .githooks/*; git config core.hooksPath .githooks; checkrein init");
        repo.sh("echo x >> src/price/a.js; git commit -qam x")
            .is(1, &["error[docs]"]);
        assert!(
            repo.exists("../ran") && !repo.exists(".git/hooks/pre-commit"),
            "{theirs}"
        );
    }
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nfalse\n");
    repo.sh("chmod +x .git/hooks/pre-commit; checkrein init; git commit -qam x")
        .is(1, &[]);
}

#[test]
fn a_teammate_without_checkrein_is_told_how_to_get_it_and_can_commit() {
    let repo = Repo::installed(DOCS_POLICY);
    let commit = "echo x >> src/price/a.js; mkdir ../bin; ln -s $(command -v git) ../bin; PATH=$T/bin git commit -qam x";
    repo.sh(commit)
        .is(0, &["checkrein is not installed", "ask a maintainer"]);
}

#[test]
fn sync_follows_the_policy_and_leaves_an_edited_agent_alone() {
    let repo = web_shop();
    repo.ok("checkrein init --tickets; echo 'Mind the tone.' >> .claude/agents/docs-writer.md");
    repo.write(
        ".ai/policy.toml",
        &repo.read(".ai/policy.toml").replace("*.pem", "*.key"),
    );
    repo.sh("checkrein sync --check")
        .is(1, &["out of date", "*.key"]);
    assert_eq!(
        repo.ok("checkrein sync"),
        "updated .gitattributes\nupdated AGENTS.md\n"
    );
    repo.ok("checkrein sync --check; checkrein uninstall");
    has(
        &repo.read(".claude/agents/docs-writer.md"),
        &["Mind the tone."],
    );
}

#[test]
fn a_hook_that_is_off_or_a_link_is_kept_as_it_is() {
    let repo = Repo::with(&[
        ("scripts/hook", "#!/bin/sh\necho theirs >&2\n"),
        ("../outside.md", "Mine.\n"),
    ]);
    repo.write(".git/hooks/commit-msg", "#!/bin/sh\nexit 1\n");
    repo.ok("chmod +x scripts/hook; ln -s ../../scripts/hook .git/hooks/pre-commit; ln -s ../outside.md CLAUDE.md");
    repo.sh("checkrein init")
        .is(0, &["CLAUDE.md leads out of the repository"]);
    assert_eq!(
        [repo.read("scripts/hook"), repo.read("CLAUDE.md")],
        ["#!/bin/sh\necho theirs >&2\n", "Mine.\n"]
    );
    repo.sh("git add -A; git commit -qm init")
        .is(0, &["theirs"]);
    repo.ok("checkrein uninstall; test -L .git/hooks/pre-commit; test ! -x .git/hooks/commit-msg");
    assert_eq!(repo.read(".git/hooks/commit-msg"), "#!/bin/sh\nexit 1\n");
}
