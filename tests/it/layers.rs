//! The architecture, as a test. Cargo keeps the crates in order, and this keeps the modules within
//! them so.

use std::fs;
use std::path::Path;

use crate::support::SOURCE;

/// Lowest first. A module uses only those of lower layers.
const ROOT: &[&[&str]] = &[
    &["sys"],
    &["assets", "git"],
    &["client", "tracker"],
    &["pages", "secrets", "session"],
    &["snapshot"],
    &["change", "loss"],
    &["watch"],
    &["ticket"],
    &["check", "knowledge", "lint"],
    &["install", "overview", "unattended"],
    &["supervision"],
    &["doctor", "hook"],
    &["cli"],
];

const CORE: &[&[&str]] = &[
    &[
        "client",
        "note_kind",
        "parallel",
        "pins",
        "search",
        "text",
        "time",
        "tools",
    ],
    &["ids"],
    &["commit", "log", "work_tree"],
    &["snapshot"],
    &["change", "diagnostic", "markdown", "policy", "secrets"],
    &["event", "loss", "rules"],
    &["paths", "results", "setup"],
    &["docs", "fingerprint", "packages", "proposals"],
    &["testing"],
    &["reminder", "survey", "ticket"],
    &["guard", "knowledge", "overview"],
];

const SHELL: &[&[&str]] = &[
    &["patch", "platform", "syntax", "text", "wildcard"],
    &["families", "fs", "value"],
    &["glob", "in_memory", "input", "invocation"],
    &["danger", "powershell"],
    &["effect", "parse"],
    &["walk"],
    &["programs"],
];

struct SourceFile {
    /// Relative to its crate's `src`.
    path: String,
    /// Without comments and unit tests.
    code: String,
}

impl SourceFile {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }
}

fn sources(top: &str) -> Vec<SourceFile> {
    let top = Path::new(SOURCE).join(top);
    let mut found = Vec::new();
    let mut folders = vec![top.clone()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs")
                && !path.ends_with("tests.rs")
            {
                let text = fs::read_to_string(&path).unwrap();
                let lines = text
                    .split("#[cfg(test)]\nmod tests {")
                    .next()
                    .unwrap()
                    .lines();
                let code: Vec<_> = lines
                    .filter(|line| !line.trim_start().starts_with("//"))
                    .collect();
                let path = path.strip_prefix(&top).unwrap().display().to_string();
                found.push(SourceFile {
                    path,
                    code: code.join("\n"),
                });
            }
        }
    }
    found.retain(|file| !["lib", "bin"].contains(&file.module()));
    found
}

/// The first name of each path that starts with `crate::`, in a group of imports too.
fn modules_used(code: &str) -> Vec<String> {
    let first_name = |path: &str| {
        path.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let mut used: Vec<String> = Vec::new();
    for rest in code.split("crate::").skip(1) {
        used.push(first_name(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if depth == 0 {
                break;
            }
            if depth == 1 && "{,".contains(c) {
                used.push(first_name(&rest[at + 1..]));
            }
        }
    }
    used.retain(|name| !name.is_empty());
    used
}

fn upward_imports(top: &str, layers: &[&[&str]]) -> Vec<String> {
    let layer_of = |module: &str| {
        let layer = layers.iter().position(|layer| layer.contains(&module));
        layer.unwrap_or_else(|| panic!("{top}: `{module}` is in no layer"))
    };
    let mut found = Vec::new();
    for file in sources(top) {
        let own = layer_of(file.module());
        for used in modules_used(&file.code) {
            if used != file.module() && layer_of(&used) >= own {
                found.push(format!("{top}/{} uses {used}", file.path));
            }
        }
        // A relative path could leave the module unseen.
        let depth = file.path.trim_end_matches("/mod.rs").split('/').count();
        if file.code.contains(&"super::".repeat(depth)) {
            found.push(format!(
                "{top}/{} reaches the crate's root by `super`",
                file.path
            ));
        }
    }
    found
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::{a::{x, y}, b, c::z};\nuse crate::d::w;\nfn f() { crate::e::g(h, i) }";
    assert_eq!(modules_used(code), ["a", "b", "c", "d", "e"]);
}

#[test]
fn no_module_uses_its_own_layer_or_a_higher_one() {
    assert_eq!(
        [
            upward_imports("src", ROOT),
            upward_imports("crates/core/src", CORE),
            upward_imports("crates/shell/src", SHELL)
        ]
        .concat(),
        [""; 0]
    );
}

#[test]
fn no_file_lies_loose_at_the_top() {
    assert!(sources("src").iter().all(|file| file.path.contains('/')));
}

#[test]
fn only_a_clients_own_module_names_it() {
    let names = ["claude", "codex", "copilot", "gemini", "cursor"];
    let mut found = Vec::new();
    // To the shell's table of programs, a client is one more program.
    for (top, home) in [
        ("src", "client"),
        ("crates/core/src", ""),
        ("crates/shell/src", "programs"),
    ] {
        for file in sources(top).iter().filter(|file| file.module() != home) {
            let code = file.code.to_lowercase();
            found.extend(
                names
                    .iter()
                    .filter(|name| code.contains(*name))
                    .map(|name| format!("{top}/{}: {name}", file.path)),
            );
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn only_gits_module_runs_git() {
    let others = sources("src")
        .into_iter()
        .filter(|file| file.module() != "git" && file.code.contains("new(\"git\")"));
    assert_eq!(others.map(|file| file.path).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_docs_list_these_layers() {
    let page = fs::read_to_string(Path::new(SOURCE).join("docs/architecture.md")).unwrap();
    for layer in ROOT.iter().chain(CORE).chain(SHELL) {
        let names: Vec<_> = layer.iter().map(|name| format!("`{name}`")).collect();
        assert!(
            page.contains(&format!("| {} |", names.join(", "))),
            "docs/architecture.md lacks the layer {layer:?}"
        );
    }
}
