//! `allowlist lint`.

use crate::support::{Repo, has};

fn agent(header: &str) -> String {
    format!("---\nname: helper\n{header}\n---\nHelp.\n")
}

fn checks(repo: &Repo, arguments: &str) -> Vec<String> {
    let report = repo
        .sh(&format!("allowlist lint --format json {arguments}"))
        .json();
    let mut names: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().to_owned())
        .collect();
    names.sort();
    names.dedup();
    names
}

#[test]
fn agent_files_are_read_as_the_client_reads_them() {
    let repo = Repo::bare_folder();
    let headers = [
        "description: Use when: the build fails: always\ntools: Read, Grep",
        "description: x\ntools: Read Grep",
        "description: x\ntools: [\"Read\", 'Grep'] # enough",
        "description: |\n  Long: text\ntools:\n  - Read\n  - Grep",
        "description: x\ntools: []",
    ];
    for header in headers {
        for text in [
            agent(header),
            format!("\u{feff}{}", agent(header).replace('\n', "\r\n")),
        ] {
            repo.write("any/other-name.md", &text);
            assert_eq!(checks(&repo, "any"), [""; 0], "{text}");
        }
    }
}

#[test]
fn each_fault_in_a_definition_is_found_with_no_policy() {
    let repo = Repo::bare_folder();
    for (header, wanted) in [
        ("description: x", &["unlimited-tools"][..]),
        ("description: x\nallowed-tools: Read", &["unknown-key"]),
        ("description: x\ntools: Read\nmodle: x", &["unknown-key"]),
        ("description: x\ntools: Read, grep", &["unknown-tool"]),
        (
            "description: x\ntools: Read, Bash(git diff *, git log *)",
            &["ignored-scope"],
        ),
        (
            "description: A read-only helper\ntools: Read, Bash",
            &["read-only-can-write"],
        ),
        (
            "description: Read-only.\ntools: Read\nmemory: project",
            &["read-only-can-write"],
        ),
        (
            "description: Read-only.\ntools: Read, Skill",
            &["read-only-can-write"],
        ),
        (
            "description: Read-only.\ntools: Read, Agent",
            &["read-only-can-write"],
        ),
    ] {
        repo.write("agents/a.md", &agent(header));
        assert_eq!(checks(&repo, "agents"), wanted, "{header}");
    }
    repo.write("agents/b.md", "---\nname: never closed");
    repo.write("agents/c.md", &agent("description: x\ntools: Read"));
    assert_eq!(
        checks(&repo, "agents"),
        ["duplicate-name", "not-an-agent", "read-only-can-write"]
    );
}

#[test]
fn the_policy_and_the_definitions_must_agree() {
    let entry = "[agents.helper]\ntools = ['Read', 'Write']\n";
    for (policy, wanted) in [
        (format!("{entry}write = 'docs/**'"), &[][..]),
        (String::new(), &["missing-entry"]),
        (
            format!("{entry}write = 'docs/**'\n[agents.ghost]\ntools = 'Read'"),
            &["missing-definition"],
        ),
        (
            "[agents.helper]\ntools = 'Read'".into(),
            &["tools-disagree"],
        ),
        (
            format!("[never]\nwrite = 'docs/**'\n{entry}write = 'docs/price/**'"),
            &["dead-grant"],
        ),
        (format!("{entry}write = 'dcos/**'"), &["unmatched-pattern"]),
        (
            format!(
                "{entry}write = 'docs/**'\n[[examples]]\nagent = 'helper'\nallow = 'Write(docs/a)'\ndeny = 'Write(src/a)'"
            ),
            &[],
        ),
        (
            format!(
                "{entry}write = 'docs/**'\n[[examples]]\nagent = 'helper'\nallow = 'Write(src/a)'"
            ),
            &["failed-example"],
        ),
    ] {
        let repo = Repo::installed(&format!("version = 1\n{policy}\n"));
        repo.write(
            ".claude/agents/helper.md",
            &agent("description: x\ntools: Read, Write"),
        );
        assert_eq!(checks(&repo, ""), wanted, "{policy}");
    }
}

#[test]
fn hooks_that_are_missing_or_disabled_and_a_broken_policy_are_found() {
    assert_eq!(
        checks(&Repo::with_policy("version = 1"), ""),
        ["hooks-missing"]
    );
    let repo = Repo::installed("version = 1");
    repo.write(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": true}"#,
    );
    assert_eq!(checks(&repo, ""), ["hooks-disabled"]);
    repo.write(".ai/policy.toml", "version = 1\n[nevre]\n");
    repo.sh("allowlist lint").is(
        2,
        &[".ai/policy.toml:2:2: error[invalid-policy]", "`never`"],
    );
}

#[test]
fn a_branch_that_widens_anything_is_warned_of() {
    let policy = "version = 1\n[never]\nrun = ['npm publish']\n[agents.helper]\ntools = ['Write']\nwrite = ['docs/**']\n";
    let repo = Repo::installed(policy);
    repo.write(
        ".claude/agents/helper.md",
        &agent("description: x\ntools: Write"),
    );
    repo.ok("git add -A; git commit -qm agent; git switch -qc work");
    repo.write(
        ".ai/policy.toml",
        &policy.replace("docs/**", "docs/price/**"),
    );
    assert_eq!(checks(&repo, "--base main"), [""; 0]);
    repo.write(
        ".ai/policy.toml",
        &policy
            .replace("'docs/**'", "'docs/**', 'src/**'")
            .replace("'npm publish'", ""),
    );
    repo.sh("allowlist lint --base main").is(
        0,
        &[
            "warning[widened]",
            "write gains `src/**`",
            "no longer covers `npm publish`",
        ],
    );
    repo.sh("allowlist lint --base main --strict").is(1, &[]);
}

#[test]
fn every_format_gives_the_span() {
    let repo = Repo::bare_folder();
    repo.write(
        "agents/a, b.md",
        &agent("description: x\ntools: Read, Grpe"),
    );
    has(
        &repo.sh("allowlist lint agents").stdout,
        &["agents/a, b.md:4:14: ", "`Grep`"],
    );
    has(
        &repo.sh("allowlist lint agents --format github").stdout,
        &["file=agents/a%2C b.md,line=4,endLine=4,col=14,endColumn=18"],
    );
    let sarif = repo.sh("allowlist lint agents --format sarif").json();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (
            place["artifactLocation"]["uri"].as_str(),
            place["region"]["endColumn"].as_u64()
        ),
        (Some("agents/a%2C%20b.md"), Some(18))
    );
}
