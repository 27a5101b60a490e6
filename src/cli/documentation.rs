//! The docs and the generated files keep up with the code. `CHECKREIN_UPDATE=1` rewrites the
//! generated ones.

use checkrein_core::ids::CommitId;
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

/// A page is written by hand down to this heading, and generated from there on.
#[track_caller]
fn assert_section_generated(path: &str, title: &str, section: &str) {
    let heading = format!("\n## {title}\n\n");
    let page = read(path);
    let by_hand = page.split(&heading).next().unwrap();
    assert_generated(path, &format!("{by_hand}{heading}{section}"));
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
    assert_section_generated("docs/lint.md", "Checks", &lint_reference());
    assert_section_generated("docs/policy.md", "Keys", &policy_reference());
    let commands = [cli::Checkrein::command(), cli::Allowlist::command()].map(|mut program| {
        // A subcommand has no arguments until it is built.
        program.build();
        command_reference(&program, program.get_name())
    });
    assert_section_generated("docs/commands.md", "Reference", &commands.join("\n"));
}

#[test]
fn every_example_of_a_policy_is_valid() {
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
                commit: CommitId::new("0".repeat(40)),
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

/// The entries in `docs/commands.md` for the subcommands of `parent`, at any depth.
fn command_reference(parent: &clap::Command, parent_name: &str) -> String {
    let entries: Vec<_> = parent
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_name() != "help")
        .map(|command| {
            let name = format!("{parent_name} {}", command.get_name());
            let entry = command_entry(command, &name, parent);
            if command.has_subcommands() {
                format!("{entry}\n{}", command_reference(command, &name))
            } else {
                entry
            }
        })
        .collect();
    entries.join("\n")
}

fn command_entry(command: &clap::Command, name: &str, parent: &clap::Command) -> String {
    let mut usage = name.to_owned();
    let mut items = String::new();
    for argument in command.get_arguments() {
        // The parent's entry already has `--help` and the flags that it hands down.
        if parent
            .get_arguments()
            .any(|other| other.get_id() == argument.get_id())
        {
            continue;
        }
        let spelling = spelling(argument);
        if argument.is_required_set() {
            usage += &format!(" {spelling}");
        } else if argument.is_positional() {
            usage += &format!(" [{spelling}]");
        }
        if let Some(help) = argument.get_help() {
            items += &format!("- `{spelling}`: {help}.");
            if let [default] = argument.get_default_values()
                && argument.get_action().takes_values()
            {
                items += &format!(" By default `{}`.", default.display());
            }
            items.push('\n');
        } else if !argument.is_positional() {
            items += &format!("- `{spelling}`\n");
        }
    }
    let about = command.get_about().unwrap();
    let gap = if items.is_empty() { "" } else { "\n" };
    format!("### `{usage}`\n\n{about}.\n{gap}{items}")
}

/// An argument as it is typed, such as `--base REF` or `--format text|json`.
fn spelling(argument: &clap::Arg) -> String {
    /// A longer list would not fit in a heading.
    const MAX_CHOICES: usize = 5;
    let choices = argument.get_possible_values();
    let mut value = if (1..=MAX_CHOICES).contains(&choices.len()) {
        Vec::from_iter(choices.iter().map(|choice| choice.get_name())).join("|")
    } else {
        argument.get_value_names().unwrap_or_default().join(" ")
    };
    if argument
        .get_num_args()
        .is_some_and(|count| count.max_values() > 1)
    {
        value.push('…');
    }
    match argument.get_long() {
        Some(flag) if argument.get_action().takes_values() => format!("--{flag} {value}"),
        Some(flag) => format!("--{flag}"),
        None => value,
    }
}

/// The keys in `docs/policy.md`: first those at the top of the file, and then each table's.
fn policy_reference() -> String {
    let schema: Value = serde_json::from_str(&policy::schema()).unwrap();
    let mut sections = vec![key_table(&schema, &schema)];
    let mut listed: Vec<(&Value, String)> = Vec::new();
    for (name, property) in schema["properties"].as_object().unwrap() {
        let Some((header, table)) = toml_table(&schema, name, property) else {
            continue;
        };
        let keys = match listed.iter().find(|(other, _)| *other == table) {
            Some((_, first)) => format!("It has the keys of `{first}`.\n"),
            None => key_table(&schema, table),
        };
        sections.push(format!(
            "### `{header}`\n\n{}\n\n{keys}",
            description(property)
        ));
        listed.push((table, header));
    }
    sections.join("\n")
}

/// The header and the definition of a property that TOML writes as a table.
fn toml_table<'a>(schema: &'a Value, name: &str, property: &Value) -> Option<(String, &'a Value)> {
    [
        (format!("[{name}]"), property),
        (format!("[[{name}]]"), &property["items"]),
        (format!("[{name}.NAME]"), &property["additionalProperties"]),
    ]
    .into_iter()
    .filter_map(|(header, property)| Some((header, definition(schema, property)?)))
    .find(|(_, table)| table["properties"].is_object())
}

fn definition<'a>(schema: &'a Value, property: &Value) -> Option<&'a Value> {
    let reference = [property, &property["allOf"][0], &property["anyOf"][0]]
        .into_iter()
        .find_map(|place| place["$ref"].as_str())?;
    schema.pointer(reference.strip_prefix('#')?)
}

fn key_table(schema: &Value, table: &Value) -> String {
    let mut text = "| Key | Meaning |\n|---|---|\n".to_owned();
    for (key, property) in table["properties"].as_object().unwrap() {
        if toml_table(schema, key, property).is_some() {
            continue;
        }
        text += &format!("| `{key}` | {}", description(property));
        if let Some(choices) = definition(schema, property).and_then(|kind| kind["enum"].as_array())
        {
            let choice = |word: &Value| {
                let is_default = *word == property["default"];
                let note = if is_default { " (the default)" } else { "" };
                format!("`{}`{note}", word.as_str().unwrap())
            };
            let choices = Vec::from_iter(choices.iter().map(choice));
            text += &format!(" Choices: {}.", choices.join(", "));
        }
        if table["required"]
            .as_array()
            .is_some_and(|required| required.contains(&json!(key)))
        {
            text += " Required.";
        }
        text += " |\n";
    }
    text
}

fn description(property: &Value) -> String {
    property["description"]
        .as_str()
        .expect("every key of the policy has a doc comment")
        .replace('\n', " ")
}
