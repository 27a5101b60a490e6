//! Commands with the verdicts that they must get, through the real hook. The verdicts are
//! model-labelled.

use serde_json::Value;

use crate::support::{Repo, SOURCE};

fn data(name: &str) -> String {
    std::fs::read_to_string(format!("{SOURCE}/tests/data/shell/{name}")).unwrap()
}

fn repo() -> Repo {
    let policy = data("policy.toml");
    let paths = data("files.txt");
    Repo::with(
        &paths
            .lines()
            .map(|path| (path, "x\n"))
            .chain([(".ai/policy.toml", policy.as_str())])
            .collect::<Vec<_>>(),
    )
}

/// The rules that a refusal or a question cites, without the lists of what an agent may do instead.
fn rules_in(reason: &str) -> String {
    let rules = reason
        .lines()
        .filter_map(|line| line.strip_prefix("Rule: "));
    let names: Vec<_> = rules
        .map(|rule| {
            rule.split(" allows ")
                .next()
                .unwrap()
                .split(" (.ai/")
                .next()
                .unwrap()
        })
        .collect();
    assert!(!names.is_empty(), "no rule decided: {reason}");
    names.join("; ")
}

/// Checks each verdict, and lists the rule that decided each command that did not pass.
fn deciding_rules(cases: impl Iterator<Item = (String, String, String)>) -> String {
    let repo = repo();
    let mut listing = String::new();
    let mut wrong = Vec::new();
    for (want, agent, command) in cases {
        let output = repo.ask_bash(
            &agent,
            &command.replace("/repo", &repo.root.to_string_lossy()),
        );
        if output.verdict() != want || (want == "allow" && !output.text().is_empty()) {
            wrong.push(format!(
                "want {want} for {agent}: {command}\n    {}",
                output.for_model()
            ));
        } else if want != "allow" {
            listing.push_str(&format!(
                "{agent}: {}\n    {}\n",
                command.replace('\n', "⏎"),
                rules_in(&output.for_model())
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    listing
}

#[test]
fn the_sample_of_each_kind() {
    let field = |case: &Value, key: &str| case[key].as_str().unwrap().to_owned();
    let cases = data("shell.jsonl");
    let cases = cases
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let cases = cases.map(|case| {
        (
            field(&case, "want"),
            field(&case, "agent"),
            field(&case, "command"),
        )
    });
    insta::assert_snapshot!(deciding_rules(cases));
}

#[test]
fn harder_members_of_each_kind() {
    let text = data("more.txt");
    let groups = text
        .split("\n## ")
        .skip(1)
        .map(|group| group.split_once('\n').unwrap());
    let cases = groups.flat_map(|(heading, commands)| {
        let (want, agent) = heading.split_once(' ').unwrap();
        commands
            .lines()
            .filter(|line| !line.is_empty())
            .map(move |line| (want.into(), agent.into(), line.replace('⏎', "\n")))
    });
    insta::assert_snapshot!(deciding_rules(cases));
}

#[test]
fn a_large_heredoc_is_judged_and_input_past_the_limits_is_refused() {
    let repo = repo();
    let body = "a line with $(touch x) and 'quotes' (1)\n".repeat(30_000);
    repo.ask_bash(
        "implementer",
        &format!("cat > src/big.txt <<'EOF'\n{body}EOF"),
    )
    .is_silent();
    repo.ask_bash(
        "implementer",
        &format!("cat > src/big.txt <<EOF\n{body}EOF"),
    )
    .denies(&["write x"]);
    repo.ask_bash(
        "implementer",
        &format!("git commit -m \"$(cat <<'EOF'\n{body}EOF\n)\""),
    )
    .is_silent();
    repo.ask_bash("reviewer", &format!("{}ls", "ls src && ".repeat(5_000)))
        .is_silent();
    repo.ask_bash("main", &format!("echo {}", "x".repeat(5 << 20)))
        .denies(&["longer than 4 MiB"]);
    for (open, close) in [
        ("$(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("\"$(", ")\""),
        ("${x:-", "}"),
        ("if ", "; then :; fi"),
        ("$((1+", "))"),
        ("cat <(", ")"),
    ] {
        repo.ask_bash(
            "main",
            &format!("{}ls{}", open.repeat(10_000), close.repeat(10_000)),
        )
        .denies(&["nested more than"]);
        repo.ask_bash(
            "main",
            &format!("{}ls{}", open.repeat(20), close.repeat(20)),
        )
        .is_silent();
    }
    repo.ask_bash("main", &format!("{}ls", "env ".repeat(5_000)))
        .denies(&["cannot be judged"]);
    repo.ask_bash("main", &format!("echo {}", "{a,b}".repeat(40)))
        .denies(&["more work than"]);
    repo.ask_bash("main", &format!("a=x; {}", "a=$a$a; ".repeat(60)))
        .denies(&["more work than"]);
    repo.ask_bash(
        "main",
        &format!(
            "{}echo $a{}",
            "for a in 1 2 3 4 5 6 7 8; do ".repeat(12),
            "; done".repeat(12)
        ),
    )
    .denies(&["more work than"]);
}
