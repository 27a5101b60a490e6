//! The built-in rules `secrets`, `leftovers` and `lockfile`.

use crate::secrets::KEY;
use crate::support::{Repo, has};

const POLICY: &str =
    "version = 1\n[never]\nread = ['.env', '*.pem', 'data/']\n[exempt]\nbranches = ['hotfix/*']\n";
const COMMIT: &str = "git add -A && git commit -qm work";

fn token() -> String {
    format!("ghp_{}", "R8vQ2mZ7xK4b".repeat(3))
}

fn pem(label: &str, line: &str) -> String {
    let line = line.repeat(16);
    format!("-----BEGIN {label}-----\n{line}\n{line}\n-----END {label}-----\n")
}

fn conflict() -> String {
    format!(
        "{} HEAD\na\n=======\nb\n{} work\n",
        "<".repeat(7),
        ">".repeat(7)
    )
}

fn project() -> Repo {
    let repo = Repo::installed(POLICY);
    repo.write(
        ".git/info/exclude",
        ".env\n.ai/policy.schema.json\n.claude/settings.local.json\n",
    );
    repo.write(".env", &format!("API_KEY={KEY}\nDB_PASSWORD=postgres\n"));
    repo
}

#[test]
fn each_kind_of_secret_stops_a_commit_and_is_never_quoted() {
    let other = KEY.chars().rev().collect::<String>();
    for (path, text, said) in [
        (
            "src/key.js",
            format!("\nkey = '{KEY}'\n"),
            "src/key.js:2 holds the value of API_KEY",
        ),
        (
            ".env.example",
            format!("API_KEY={KEY}\n"),
            "the value of API_KEY",
        ),
        (
            "notes.md",
            format!("Use {}.\n", token()),
            "notes.md:1 holds a GitHub token",
        ),
        (
            "deploy",
            pem("OPENSSH PRIVATE KEY", "QUJD"),
            "deploy:2 holds a private key",
        ),
        (
            "config.json",
            format!("{{\"client_secret\": \"{other}\"}}"),
            "the value of client_secret",
        ),
        (
            "db.js",
            format!("'postgres://app:{other}@db/x'"),
            "a password in an address",
        ),
        ("tls.pem", "anything".into(), "tls.pem is a secret file"),
        (
            ".dev.vars",
            format!("SESSION_SECRET={other}\n"),
            "the value of SESSION_SECRET",
        ),
    ] {
        let repo = project();
        repo.ok("git switch -qc hotfix/now");
        repo.write(path, &text);
        let output = repo.sh(COMMIT).is(1, &["error[secrets]", said]).text();
        for secret in [KEY, &token(), "QUJD", &other] {
            assert!(!output.contains(secret), "{output}");
        }
        repo.ok(&format!(
            "checkrein waive secrets --reason 'Made up'; {COMMIT}"
        ));
    }
}

#[test]
fn examples_digests_and_what_the_repository_held_before_pass() {
    let repo = project();
    repo.write("tests/old.js", &token());
    repo.write("tests/key", &pem("PRIVATE KEY", "QUJD"));
    repo.ok("git add -A; git commit -qm fixtures --no-verify; git mv tests/key tests/moved");
    repo.write("tests/new.js", &token());
    repo.write("data/rows.csv", &format!("id\n{}\n", "Zx2Cv3Bn4Ml5Kj6H"));
    repo.write("ca.pem", &pem("CERTIFICATE", "RUZH"));
    repo.write(
        ".env.example",
        "API_KEY=your-key-here\nDB_PASSWORD=password123\n",
    );
    repo.write(
        "tests/user.json",
        &format!("{{\"token\": \"{}\"}}", "Gf7Ds8Aq9Wz0Sx1E"),
    );
    repo.write("compose.yml", "DB_PASSWORD: postgres\n");
    repo.write(
        "README.md",
        &format!("ghp_{} sha256:{}", "x".repeat(36), "7b6f0c3a".repeat(8)),
    );
    repo.sh(COMMIT).is_silent();

    // Keys of one kind start alike.
    repo.write(
        "tests/other",
        &pem("PRIVATE KEY", "QUJD").replace("D\n-", "E\n-"),
    );
    repo.sh(COMMIT).is(1, &["tests/other"]);
}

#[test]
fn ci_finds_a_secret_that_a_later_commit_took_out() {
    let repo = project();
    repo.ok("git branch base");
    repo.write("src/key.js", &token());
    repo.ok(
        "git add -A; git commit -qm add --no-verify; git rm -q src/key.js; git commit -qm oops",
    );
    let commit = repo.ok("git rev-parse --short=7 HEAD~");
    repo.sh("checkrein check --base base").is(
        1,
        &[
            commit.trim(),
            "src/key.js:1 holds a GitHub token",
            "rewrite the branch",
        ],
    );
}

#[test]
fn the_agent_hears_of_a_secret_as_its_turn_ends() {
    let repo = project();
    repo.start();
    repo.agent_runs(&format!("echo {} > src/key.txt", token()));
    let said = repo.stop().for_model();
    has(
        &said,
        &[
            "Rule `secrets`",
            "src/key.txt:1 holds a GitHub token",
            "take it out",
        ],
    );
    assert!(!said.contains(&token()));
}

#[test]
fn leftovers_block_an_agent_and_warn_a_person() {
    for (path, text, said) in [
        ("src/a.js", conflict(), "src/a.js:1 has a conflict marker"),
        (
            "node_modules/a/index.js",
            token(),
            "node_modules/ is made by a tool",
        ),
        ("dist/a.js", "a".into(), "dist/ is made by a tool"),
    ] {
        let repo = project();
        repo.ok("git branch base");
        repo.start();
        repo.write("../content", &text);
        repo.agent_runs(&format!("mkdir -p $(dirname {path}); cp ../content {path}"));
        repo.agent_runs(COMMIT).0.is(1, &["error[leftovers]", said]);
        repo.sh(COMMIT).is(0, &["warning[leftovers]", said]);
        repo.sh("checkrein check --base base")
            .is(0, &["warning[leftovers]"]);
        repo.ok("git commit -q --amend --no-verify -m work -m 'Co-Authored-By: Claude <noreply@anthropic.com>'");
        repo.sh("checkrein check --base base")
            .is(1, &["error[leftovers]"]);
    }
}

#[test]
fn a_build_folder_that_the_team_tracks_is_no_leftover() {
    let repo = project();
    repo.write("dist/a.js", "a");
    repo.ok(COMMIT);
    repo.ok("git rm -q dist/a.js");
    repo.write("dist/b.js", "b");
    repo.sh(COMMIT).is_silent();
}

#[test]
fn a_conflict_marker_stops_an_agents_merge() {
    let repo = project();
    repo.ok("git switch -qc side; echo side > src/cart/b.js; git commit -qam side; git switch -q main; echo main > src/cart/b.js; git commit -qam main");
    repo.start();
    repo.agent_runs("git merge side");
    repo.agent_runs("git commit -am merge")
        .0
        .is(1, &["error[leftovers]"]);
}

#[test]
fn a_lockfile_that_is_left_behind_warns() {
    let repo = project();
    let manifest = r#"{"devDependencies": {"jest": "31"}}"#;
    repo.write("package.json", manifest);
    repo.sh("checkrein check").is_silent();
    repo.write("pnpm-lock.yaml", "old\n");
    repo.ok("git add pnpm-lock.yaml; git commit -qm lock");
    repo.sh("checkrein check").is(
        0,
        &[
            "warning[lockfile]",
            "package.json changed, but pnpm-lock.yaml did not",
        ],
    );
    repo.write("pnpm-lock.yaml", "new\n");
    repo.sh("checkrein check").is_silent();
}

#[test]
fn a_secret_in_a_commits_message_is_found() {
    let repo = project();
    repo.ok("git branch base");
    let commit = format!("git commit -q --allow-empty -m 'Use {KEY}'");
    repo.sh(&commit)
        .is(1, &["the commit's message holds the value of API_KEY"]);
    repo.ok(&format!("{commit} --no-verify"));
    repo.sh("checkrein check --base base")
        .is(1, &["the message of commit"]);
}
