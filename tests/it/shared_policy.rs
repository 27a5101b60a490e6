//! One policy for many repositories: `extends`, its copy and its floor.

use crate::support::Repo;

const SHARED: &str = "version = 1\n[never]\nwrite = [\"infra/**\", \".claude/**\"]\nrun = \"terraform apply\"\n[agents.docs-writer]\ntools = [\"Read\", \"Grep\", \"Glob\", \"Write\", \"Edit\"]\nwrite = \"docs/**\"\n";
const COPY: &str = ".ai/shared-policy.toml";

/// Commits a policy to the repository `name`, which lies beside the project.
pub fn publish(repo: &Repo, name: &str, policy: &str) {
    repo.write(&format!("../{name}/.ai/policy.toml"), policy);
    repo.ok(&format!(
        "cd ../{name}; git init -q; git add -A; git commit -qm policy"
    ));
}

fn extending() -> Repo {
    let repo = Repo::with(&[("src/a.js", "1\n")]);
    publish(&repo, "org", SHARED);
    repo.ok("checkrein init --extends $T/org; git add -A; git commit -qm init");
    repo.start();
    repo
}

fn set_extends(repo: &Repo, value: &str) {
    repo.write(
        ".ai/policy.toml",
        &format!("version = 1\nextends = {value}\n"),
    );
}

#[test]
fn the_copy_binds_agents_with_no_source_in_reach() {
    let repo = extending();
    assert!(
        repo.read(COPY)
            .contains(repo.ok("git -C ../org rev-parse HEAD").trim())
    );
    // The usual exception for agents' memory would have loosened the shared `.claude/**`.
    assert!(!repo.read(".ai/policy.toml").contains("agent-memory"));
    repo.ok("checkrein sync --check; allowlist lint --strict; mv ../org ../gone");
    repo.ask_bash("main", "touch infra/a.tf")
        .denies(&[".ai/shared-policy.toml:9"]);
    repo.ask_bash("main", "git push --force")
        .denies(&[".ai/policy.toml:"]);
    repo.ask_bash("main", "touch src/b.js").is_silent();
    repo.sh("allowlist show").is(
        0,
        &[
            "terraform apply  (.ai/shared-policy.toml:10)",
            "is a copy of",
        ],
    );
    repo.sh("allowlist explain 'terraform apply'")
        .is(1, &[".ai/shared-policy.toml:10"]);
    repo.sh("checkrein sync --check")
        .is(0, &["was not compared with its source"]);
    repo.sh("checkrein sync --update")
        .is(2, &["cannot reach", "nothing was changed"]);
    repo.ok("git clone -q . ../mate; cd ../mate; checkrein init; checkrein check");
}

#[test]
fn the_pin_moves_only_on_request_and_says_what_changed() {
    let repo = extending();
    publish(
        &repo,
        "org",
        &SHARED.replace("run = \"terraform apply\"", "read = \"*.key\""),
    );
    repo.sh("checkrein sync").is(0, &["Nothing to change"]);
    repo.sh("checkrein sync --check")
        .is(0, &["has changed since its pin"]);
    repo.sh("checkrein sync --check --update")
        .is(1, &["run `checkrein sync --update`"]);
    let parts = [
        "loosened: [never] run no longer covers `terraform apply`",
        "tightened: never.read",
        "+read = \"*.key\"",
    ];
    repo.sh("checkrein sync --update").is(0, &parts);
    repo.ask_bash("main", "cat a.key").denies(&[COPY]);
}

#[test]
fn a_copy_that_is_not_what_its_pin_names_fails_the_check() {
    let repo = extending();
    let copy = repo.read(COPY);
    repo.write(COPY, &format!("\u{feff}{}", copy.replace('\n', "\r\n")));
    repo.sh("checkrein sync --check").is(0, &[]);
    repo.write(COPY, &copy.replace("infra/**", "other/**"));
    repo.sh("checkrein sync --check").is(1, &["infra/**"]);
    repo.ok("checkrein sync");
    assert_eq!(repo.read(COPY), copy);

    let pin = repo.ok("git -C ../org rev-parse HEAD");
    let side = repo.ok("cd ../org; git switch -qc side; git commit -qm side --allow-empty; git rev-parse HEAD; git switch -q -");
    repo.write(COPY, &copy.replace(pin.trim(), side.trim()));
    repo.sh("checkrein sync --check")
        .is(1, &["in the history of `HEAD`"]);
}

#[test]
fn a_repository_cannot_loosen_it_or_drop_it_unseen() {
    let repo = extending();
    let own = repo.read(".ai/policy.toml");
    repo.write(
        ".ai/policy.toml",
        &own.replace("\"AGENTS.md\",", "\"AGENTS.md\", \"!infra/dev/**\","),
    );
    repo.sh("checkrein check").is(
        2,
        &[
            "looser than the shared policy",
            "infra/dev/**",
            "may_loosen",
        ],
    );
    assert!(
        repo.ask_bash("main", "touch infra/dev/a.tf")
            .text()
            .contains("deny")
    );

    repo.ok("git restore .ai; git switch -qc drop; grep -v ^extends .ai/policy.toml > ../own; cp ../own .ai/policy.toml");
    repo.sh("checkrein sync --check").is(1, &[COPY]);
    repo.ok("checkrein sync; git commit -qam drop");
    repo.sh("allowlist lint --base main --strict")
        .is(1, &["no longer extends"]);
}

#[test]
fn an_agents_script_gains_nothing_by_changing_the_copy() {
    let repo = extending();
    repo.ask_bash("main", &format!("echo >> {COPY}"))
        .denies(&[COPY]);
    repo.write(
        "../edit.sh",
        &format!("grep -v infra {COPY} > ../copy; cp ../copy {COPY}"),
    );
    assert!(repo.agent_runs("sh ../edit.sh").1.text().contains(COPY));
    repo.ask_bash("main", "touch infra/a.tf").denies(&[COPY]);
    repo.ok("checkrein restore");
    assert_eq!(repo.ok("git status --short"), "");

    repo.write("../edit.sh", &format!("rm {COPY}"));
    repo.agent_runs("sh ../edit.sh");
    repo.ask_bash("main", "touch infra/a.tf").denies(&[COPY]);
    repo.ok("checkrein restore");
    repo.ask_bash("main", "touch src/b.js").is_silent();
}

#[test]
fn a_pull_brings_the_teams_new_pin() {
    let repo = extending();
    repo.ok("git clone -q --bare . ../origin; git remote add origin $T/origin; git clone -q ../origin ../mate");
    publish(&repo, "org", &SHARED.replace("infra/**", "cloud/**"));
    repo.ok("cd ../mate; checkrein sync --update; git commit -qam update; git push -q");
    repo.agent_runs("git pull -q origin main").0.is(0, &[]);
    repo.ask_bash("main", "touch infra/a.tf").is_silent();
    repo.ask_bash("main", "touch cloud/a.tf").denies(&[COPY]);
}

#[test]
fn a_tag_a_path_and_a_chain_are_followed() {
    let repo = extending();
    repo.write(
        "../team/web.toml",
        &format!(
            "version = 1\nextends = '{}/org'\n[ask]\nrun = 'npm publish'\n",
            repo.outer.display()
        ),
    );
    repo.ok("cd ../team; git init -q; git add -A; git commit -qm one; git tag -a v1 -m v1; git rm -q web.toml; git commit -qm two");
    set_extends(&repo, "{ git = '../team', path = 'web.toml', ref = 'v1' }");
    repo.sh("checkrein check").is(2, &["run `checkrein sync`"]);
    repo.ok("checkrein sync; checkrein sync --check");
    repo.ask_bash("main", "terraform apply")
        .denies(&[".ai/shared-policy-2.toml:10"]);
}

#[test]
fn a_source_that_will_not_do_changes_nothing() {
    let repo = extending();
    publish(&repo, "typo", "version = 1\n[nevr]\n");
    publish(&repo, "broken", "version = \n");
    publish(&repo, "one", "version = 1\nextends = '../two'\n");
    publish(&repo, "two", "version = 1\nextends = '../one'\n");
    for (value, message) in [
        ("'../nowhere'", "cannot reach"),
        (
            "{ git = '../org', ref = 'v9' }",
            "no branch, tag or commit `v9`",
        ),
        ("{ git = '../org', path = 'a.toml' }", "no file a.toml"),
        ("'../typo'", "is not valid: unknown key `nevr`"),
        ("'../broken'", "is not valid"),
        ("'../one'", "in a circle"),
        ("'--upload-pack=touch ran'", "starts with `-`"),
        (
            "{ git = '../org', ref = '--output=ran' }",
            "starts with `-`",
        ),
        ("'ext::touch ran'", "cannot reach"),
        ("'https://me:hunter2@example.invalid/p'", "holds a password"),
    ] {
        set_extends(&repo, value);
        let output = repo.sh("checkrein sync");
        output.is(2, &[message]);
        assert!(!output.text().contains("hunter2"));
        assert_eq!(
            repo.ok("git status --short"),
            " M .ai/policy.toml\n",
            "{value}"
        );
    }
    let fresh = Repo::with(&[("a.txt", "a\n")]);
    fresh
        .sh("checkrein init --extends ../nowhere")
        .is(2, &["cannot reach"]);
    assert_eq!(fresh.ok("git status --short"), "");
}

#[test]
fn a_repository_that_is_set_up_already_is_fitted_under_the_floor() {
    let repo = Repo::with(&[("package.json", "{}"), ("package-lock.json", "{}")]);
    publish(&repo, "org", "version = 1\n[never]\nread = '.env'\n");
    repo.ok("checkrein init --tickets; git add -A; git commit -qm init");
    repo.sh("checkrein init --extends ../org")
        .is(0, &["left out: `!.env/`"]);
    repo.ok("checkrein sync --check; checkrein check");
    assert!(!repo.read("AGENTS.md").contains("`.env`, `.env`"));
}
