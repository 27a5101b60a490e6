//! The rule that `init` writes for a changelog, the level `remind`, and changesets.

use crate::support::{Repo, has};

const LOG: &str = "# Changes\n\n## Unreleased\n\n## 1.0\n";

/// One change in `every` gets a line in the changelog.
fn with_history(name: &str, every: usize) -> Repo {
    let repo = Repo::with(&[("src/a.js", "x\n"), (name, LOG)]);
    repo.ok(&format!(
        "for n in $(seq 30); do echo $n >>src/a.js; if [ $((n % {every})) = 0 ]; then echo - $n >>{name}; fi; git commit -qam c$n; done"
    ));
    repo
}

fn policy_of(repo: &Repo) -> String {
    repo.ok("checkrein init; git add -A; git commit -qm init");
    repo.read(".ai/policy.toml")
}

#[test]
fn a_loose_habit_reminds_the_agent_once_and_nobody_else() {
    let repo = with_history("History.md", 6);
    has(
        &policy_of(&repo),
        &["require = [\"/History.md\"]", "level = \"remind\""],
    );
    repo.ok("git switch -qc work");
    repo.start();
    repo.agent_writes("src/a.js", "new\n");
    let told = repo.stop().for_model();
    has(
        &told,
        &["update History.md (under \"Unreleased\")", "just say so"],
    );
    assert!(!told.contains("waive"), "{told}");
    repo.agent_writes("src/b.js", "more\n");
    repo.stop().is_silent();
    repo.sh("git add -A; git commit -qm work; checkrein check --base main")
        .is_silent();
}

#[test]
fn a_changelog_is_followed_through_a_change_of_name_and_format() {
    let repo = with_history("NEWS.rst", 1);
    repo.ok("git rm -q NEWS.rst; echo '# New' > CHANGELOG.md; git add -A; git commit -qm convert");
    has(
        &policy_of(&repo),
        &["require = [\"/CHANGELOG.md\"]", "level = \"warn\""],
    );
}

#[test]
fn a_changelog_that_only_releases_write_gets_no_rule() {
    let repo = with_history("CHANGELOG.md", 99);
    repo.ok("for n in $(seq 9); do echo $n | tee -a src/version.js >>CHANGELOG.md; git add -A; git commit -qm \"Release 1.$n\"; done");
    assert!(!policy_of(&repo).contains("[rules.changelog]"));
}

#[test]
fn towncriers_entries_are_inside_the_package_by_default() {
    let settings = "[tool.towncrier]\npackage = 'shop'\npackage_dir = 'src'\n";
    let repo = Repo::with(&[
        ("pyproject.toml", settings),
        ("src/shop/__init__.py", ""),
        ("NEWS.rst", ""),
    ]);
    has(
        &policy_of(&repo),
        &["require = [\"src/shop/newsfragments/**\"]"],
    );
}

fn workspace(config: &str) -> Repo {
    let repo = Repo::with(&[
        ("package.json", r#"{"workspaces": ["p/*"]}"#),
        (".changeset/config.json", config),
        (
            "p/tax/package.json",
            r#"{"name": "@shop/tax", "version": "1.0.0"}"#,
        ),
        (
            "p/cart/package.json",
            r#"{"name": "@shop/cart", "version": "1.0.0"}"#,
        ),
        (
            "p/web/package.json",
            r#"{"name": "web", "version": "1.0.0", "private": true}"#,
        ),
    ]);
    policy_of(&repo);
    repo
}

#[test]
fn a_changeset_names_the_packages_that_changed_and_no_others() {
    for (config, changed, named, wanted) in [
        (
            "{}",
            "tax",
            "'@shop/cart': patch\n",
            "name `@shop/tax` in a changeset",
        ),
        (
            "{}",
            "tax",
            "'@shop/tax': patch\n'@shop/carts': patch\n",
            "no package here, though `@shop/cart` is",
        ),
        (
            r#"{"privatePackages": true}"#,
            "web",
            "'@shop/tax': patch\n",
            "name `web`",
        ),
        ("{}", "tax", "\"@shop/tax\": minor\r\n", ""),
        ("{}", "tax", "", ""),
        ("{}", "web", "'@shop/tax': patch\n", ""),
        (
            r#"{"fixed": [["@shop/*"]]}"#,
            "tax",
            "'@shop/cart': patch\n",
            "",
        ),
    ] {
        let repo = workspace(config);
        repo.write(&format!("p/{changed}/a.js"), "a\n");
        repo.write(
            ".changeset/a.md",
            &format!("---\n{named}---\n\nRounds once.\n"),
        );
        let said = repo.sh("checkrein check").text();
        assert!(
            said.contains(wanted) && said.is_empty() == wanted.is_empty(),
            "{named}: {said}"
        );
    }
}
