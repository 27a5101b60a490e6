//! The docs and the generated files keep up with the code. `CHECKREIN_UPDATE=1` rewrites the
//! generated ones.

use checkrein_core::policy::shared::{Origin, Pinned, Sources};
use std::fs;
use std::path::Path;

use checkrein_core::policy;
use clap::CommandFactory;
use serde_json::{Map, Value, json};

use crate::sys::files;
use crate::{assets, cli, client, lint};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(SOURCE).join(path)).unwrap_or_default()
}

#[track_caller]
fn assert_generated(path: &str, wanted: &str) {
    if std::env::var_os("CHECKREIN_UPDATE").is_some() {
        files::write(&Path::new(SOURCE).join(path), wanted.as_bytes()).unwrap();
    }
    assert!(
        read(path) == wanted,
        "{path} is out of date: run the tests with CHECKREIN_UPDATE=1"
    );
}

#[test]
fn generated_files_are_current() {
    // An older client drops a whole file for one event that it does not know.
    let is_newer =
        |(event, _): &(&str, Value)| ["PreSkillShellCommand", "Interrupt"].contains(event);
    let (newer, older): (Vec<_>, Vec<_>) = client::DEFAULT.hooks().into_iter().partition(is_newer);
    for (path, hooks) in [
        ("hooks/hooks.json", older),
        ("hooks/newer-events.json", newer),
    ] {
        let hooks: Map<_, _> = hooks
            .into_iter()
            .map(|(event, group)| (event.to_owned(), json!([group])))
            .collect();
        let text = client::launch::for_plugin(&format!("{:#}\n", json!({"hooks": hooks})));
        assert_generated(path, &text);
    }
    assert_generated(
        "hooks/hook.sh",
        &client::launch::launcher(&Default::default()),
    );
    assert_generated(".ai/policy.schema.json", &policy::schema());
    let heading = "## Checks\n\n";
    let page = read("docs/lint.md");
    assert_generated(
        "docs/lint.md",
        &format!(
            "{}{heading}{}",
            page.split(heading).next().unwrap(),
            lint_reference()
        ),
    );
}

fn assert_described(command: &clap::Command, name: &str, page: &str) {
    for command in command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let name = format!("{name} {}", command.get_name());
        let row = page.lines().find(|line| {
            [' ', '`']
                .iter()
                .any(|end| line.starts_with(&format!("| `{name}{end}")))
        });
        let row = row.unwrap_or_else(|| panic!("docs/commands.md lacks `{name}`"));
        for flag in command
            .get_arguments()
            .filter_map(clap::Arg::get_long)
            .filter(|flag| *flag != "format")
        {
            assert!(
                row.contains(&format!("--{flag}")),
                "docs/commands.md lacks `{name} --{flag}`"
            );
        }
        assert_described(command, &name, page);
    }
}

#[test]
fn every_command_and_flag_is_in_the_docs() {
    assert_described(
        &cli::Checkrein::command(),
        "checkrein",
        &read("docs/commands.md"),
    );
    assert_described(
        &cli::Allowlist::command(),
        "allowlist",
        &read("docs/commands.md"),
    );
}

#[test]
fn every_policy_key_is_in_the_docs_and_every_example_is_valid() {
    let (schema, page): (Value, _) = (
        serde_json::from_str(&policy::schema()).unwrap(),
        read("docs/policy.md"),
    );
    let tables = schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    for key in tables
        .filter_map(|table| table["properties"].as_object())
        .flat_map(Map::keys)
    {
        let spellings = [format!("`{key}`"), format!("[{key}]"), format!("[{key}.")];
        assert!(
            spellings.iter().any(|spelling| page.contains(spelling)),
            "docs/policy.md lacks `{key}`"
        );
    }
    for path in pages() {
        for example in read(&path)
            .split("```toml\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
        {
            let version = if example.contains("version = 1") {
                ""
            } else {
                "version = 1\n"
            };
            let own = format!("{version}{example}");
            let pin = |origin| Pinned {
                origin,
                commit: "0".repeat(40),
            };
            let origin = Origin::named_in(&own).unwrap_or_default();
            let copies = Vec::from_iter(origin.map(|origin| pin(origin).copy("version = 1")));
            client::policy_of(&Sources { own, copies })
                .unwrap_or_else(|error| panic!("{path}: {}", error.message));
        }
    }
}

fn pages() -> Vec<String> {
    let docs = fs::read_dir(Path::new(SOURCE).join("docs")).unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    docs.chain(["README.md", "AGENTS.md", "CHANGELOG.md"].map(String::from))
        .collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_listed() {
    for path in pages() {
        assert!(
            !path.starts_with("docs/") || read("README.md").contains(&path),
            "README.md does not list {path}"
        );
        let page = read(&path);
        for target in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap())
        {
            let file = Path::new(SOURCE).join(&path).with_file_name(target);
            assert!(
                target.contains("://") || file.exists(),
                "{path} links to {target}"
            );
        }
    }
}

#[test]
fn every_phase_and_slash_command_is_in_the_docs() {
    use checkrein_core::ticket::Phase;
    use checkrein_core::ticket::status_text::command_for;
    for phase in &Phase::ALL {
        assert!(
            read("docs/pipeline.md").contains(&format!("| `{phase}` |")),
            "docs/pipeline.md lacks `{phase}`"
        );
        assert!(
            command_for(*phase).is_none_or(|name| assets::command_text(name).is_some()),
            "{phase} has no guide"
        );
    }
    let manual: String = pages().iter().map(|path| read(path)).collect();
    for file in fs::read_dir(Path::new(SOURCE).join("commands")).unwrap() {
        let name = file
            .unwrap()
            .path()
            .file_stem()
            .unwrap()
            .display()
            .to_string();
        assert!(
            manual.contains(&format!("`/{name}")) && assets::command_text(&name).is_some(),
            "/{name} is not documented, or not shipped"
        );
    }
}

/// The list of checks in `docs/lint.md`.
fn lint_reference() -> String {
    let entry = |check: &lint::Check| {
        format!(
            "### `{}`\n\n{} {}\n\n**Remedy:** {}\n",
            check.name, check.summary, check.why, check.remedy
        )
    };
    lint::checks::CHECKS
        .iter()
        .map(entry)
        .collect::<Vec<_>>()
        .join("\n")
}
