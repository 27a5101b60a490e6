//! Where a team writes down its changes, and for which folders it does so.

use checkrein_shell::wildcard::{Case, wildcard};
use serde_json::Value;

use crate::survey::habits::{PastChange, Proposal, history, layout};
use crate::survey::{Project, inside, is_plain, strings, workspace};

const FILES: &str = "CHANGELOG.md CHANGELOG.rst CHANGES.md CHANGES.rst HISTORY.md CHANGELOG";

/// The widest comes first. The other holds only the folders whose changes mostly get an entry.
pub fn proposals(project: Project, changes: &[PastChange]) -> Vec<Proposal> {
    let configured = changesets(project).or_else(|| {
        Some((
            layout::all_sources(project),
            format!("{}/**", fragments(project)?),
        ))
    });
    let is_configured = configured.is_some();
    let Some((when, require)) = configured
        .or_else(|| by_domain(project))
        .or_else(|| one_file(project))
    else {
        return Vec::new();
    };
    let habitual = history::folders_that_bring(project, changes, &require);
    let rules = [when, habitual]
        .into_iter()
        .filter_map(|when| Proposal::new(project, "changelog", when, vec![require.clone()]));
    rules
        .map(|rule| Proposal {
            is_configured,
            ..rule
        })
        .collect()
}

fn changesets(project: Project) -> Option<(Vec<String>, String)> {
    if !project.has_folder(".changeset") {
        return None;
    }
    let config = project.json(".changeset/config.json");
    let is_ignored = |name: &str| {
        strings(config.get("ignore"))
            .iter()
            .any(|glob| wildcard(glob, name, Case::Exact))
    };
    let mut when = Vec::new();
    for member in workspace::members(project) {
        if member.is_listed && !member.is_private && !is_ignored(&member.name) {
            let source = inside(&member.folder, "src");
            when.push(format!(
                "{}/**",
                if project.has_folder(&source) {
                    &source
                } else {
                    &member.folder
                }
            ));
        }
    }
    Some((
        if when.is_empty() {
            layout::all_sources(project)
        } else {
            when
        },
        ".changeset/*.md".into(),
    ))
}

/// The folder of towncrier, or of a tool like it.
fn fragments(project: Project) -> Option<String> {
    let settings = ["towncrier.toml", "pyproject.toml"].map(|file| project.toml(file));
    let named = settings
        .iter()
        .find_map(|settings| settings.pointer("/tool/towncrier/directory"))
        .and_then(Value::as_str);
    let named = named
        .map(|folder| folder.trim_start_matches("./").trim_end_matches('/'))
        .filter(|folder| is_plain(folder));
    let usual = || {
        ["changelog.d", "newsfragments", "changes", ".changes"]
            .into_iter()
            .find(|folder| project.has_folder(folder))
    };
    named.or_else(usual).map(str::to_owned)
}

fn by_domain(project: Project) -> Option<(Vec<String>, String)> {
    let docs = layout::docs_folder(project)?;
    let when = layout::by_domain(project, |domain| {
        project.has(&format!("{docs}/{domain}/CHANGELOG.md"))
    })?;
    Some((when, format!("{docs}/<domain>/CHANGELOG.md")))
}

/// `None` also where a tool writes the file from the commits.
fn one_file(project: Project) -> Option<(Vec<String>, String)> {
    let manifests = project.text("package.json") + &project.text("pyproject.toml");
    let is_tools_file = |file: &String| {
        file.starts_with(".releaserc")
            || file.starts_with(".versionrc")
            || file.contains("release-please")
    };
    let tools = [
        "semantic-release",
        "semantic_release",
        "standard-version",
        "conventional-changelog-cli",
        "tool.commitizen",
    ];
    let is_generated = project.files.iter().any(is_tools_file)
        || project.has_any(
            "cliff.toml release-plz.toml release.config.js release.config.cjs release.config.mjs",
        )
        || tools.iter().any(|tool| manifests.contains(tool));
    let file = project.first_in("", FILES).filter(|_| !is_generated)?;
    Some((layout::all_sources(project), format!("/{file}")))
}
