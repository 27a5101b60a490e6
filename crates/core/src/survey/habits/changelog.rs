//! Proposes the `changelog` rule: where a team writes down its changes, and for which folders it
//! does so.

use serde_json::Value;

use crate::ids::RepoPath;
use crate::paths;
use crate::rules::changesets::{self, Config};
use crate::survey::habits::{PastChange, Proposal, history, layout};
use crate::survey::{Project, inside, is_plain, tidy, workspace};

pub const RULE: &str = "changelog";

/// One way in which a team writes down its changes.
struct Habit {
    /// Patterns of the files that call for an entry.
    when: Vec<String>,
    /// The pattern of where the entry is written.
    require: String,
}

/// For each changelog, two proposals, the wider first. The other covers only the folders whose
/// changes usually get an entry.
pub fn proposals(project: Project, changes: &[PastChange]) -> Vec<Proposal> {
    let configured = changesets(project).or_else(|| fragments(project));
    let is_configured = configured.is_some();
    let habits = match configured.or_else(|| by_domain(project)) {
        Some(habit) => vec![habit],
        None if is_written_by_a_tool(project) => Vec::new(),
        None => one_file(project, changes)
            .into_iter()
            .chain(by_package(project))
            .collect(),
    };
    let mut proposals = Vec::new();
    for Habit { when, require } in habits {
        // If a tool's settings say what needs an entry, the rule follows them, and is not narrowed
        // by the history.
        let habitual = if is_configured {
            Vec::new()
        } else {
            history::folders_changed_with(project, changes, &require)
        };
        for when in [when, habitual] {
            let rule = Proposal::new(project, RULE, when, vec![require.clone()]);
            proposals.extend(rule.map(|rule| Proposal {
                is_configured,
                ..rule
            }));
        }
    }
    proposals
}

fn changesets(project: Project) -> Option<Habit> {
    if !project.has_folder(changesets::FOLDER) {
        return None;
    }
    let config = Config::new(
        &project.json(changesets::CONFIG),
        &project.json("package.json"),
    );
    let mut when = Vec::new();
    for member in workspace::members(project) {
        if member.is_listed
            && config.releases(&project.json(&inside(&member.folder, "package.json")))
        {
            let source = inside(&member.folder, "src");
            let folder = if project.has_folder(&source) {
                &source
            } else {
                &member.folder
            };
            when.push(format!("{folder}/**"));
        }
    }
    if when.is_empty() {
        when = layout::all_sources(project);
    } else if when.iter().any(|pattern| !pattern.ends_with("/src/**")) {
        when.push("!*.md".into());
    }
    let require = format!("{}/*.md", changesets::FOLDER);
    Some(Habit { when, require })
}

/// Where towncrier looks for entries: in its `directory`, or else in `newsfragments` inside the
/// package.
fn towncrier_folder(project: Project) -> Option<String> {
    let files = ["towncrier.toml", "pyproject.toml"].map(|file| project.toml(file));
    let settings = files
        .iter()
        .find_map(|file| file.pointer("/tool/towncrier"))?;
    let text = |key: &str| {
        settings
            .get(key)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let spelt = match text("directory") {
        "" => format!("{}/{}/newsfragments", text("package_dir"), text("package")),
        directory => directory.to_owned(),
    };
    Some(tidy(&spelt)).filter(|folder| is_plain(folder))
}

/// The habit of adding one file for each change to the folder of towncrier, or of a tool like it.
fn fragments(project: Project) -> Option<Habit> {
    let mut usual = ["changelog.d", "newsfragments", "changes", ".changes"].into_iter();
    let folder = towncrier_folder(project).or_else(|| {
        usual
            .find(|folder| project.has_folder(folder))
            .map(str::to_owned)
    })?;
    let mut when = layout::all_sources(project);
    // A release deletes the entries, and that deletion must not itself call for a new entry.
    if project
        .source_folders()
        .iter()
        .any(|source| folder.starts_with(&format!("{source}/")))
    {
        when.push(format!("!{folder}/**"));
    }
    let require = format!("{folder}/**");
    Some(Habit { when, require })
}

fn by_domain(project: Project) -> Option<Habit> {
    let docs = layout::docs_folder(project)?;
    let when = layout::by_domain(project, |domain| {
        project.has(&format!("{docs}/{domain}/CHANGELOG.md"))
    })?;
    let require = format!("{docs}/<domain>/CHANGELOG.md");
    Some(Habit { when, require })
}

/// The changelog at the root or among the docs that changes most often.
fn one_file(project: Project, changes: &[PastChange]) -> Option<Habit> {
    let is_near_top = |path: &str| {
        path.rsplit_once('/')
            .is_none_or(|(folder, _)| Some(folder) == layout::docs_folder(project))
    };
    let files = project
        .files
        .iter()
        .filter(|path| is_near_top(path) && paths::is_named_changelog(path) && is_plain(path));
    let file = files.rev().max_by_key(|path| {
        changes
            .iter()
            .filter(|change| change.contains(&path.as_str()))
            .count()
    })?;
    Some(Habit {
        when: layout::all_sources(project),
        require: format!("/{file}"),
    })
}

/// Each package of a workspace may have a changelog of its own.
fn by_package(project: Project) -> Option<Habit> {
    let has_log =
        |folder: &str, package: &str| project.has(&format!("{folder}/{package}/CHANGELOG.md"));
    let folder = project.source_folders().into_iter().find(|folder| {
        let packages = project.subfolders(folder);
        is_plain(folder) && packages.iter().any(|package| has_log(folder, package))
    })?;
    let without = project
        .subfolders(folder)
        .into_iter()
        .filter(|package| !has_log(folder, package) && is_plain(package));
    let mut when = vec![format!("{folder}/<package>/**")];
    when.extend(without.map(|package| format!("!{folder}/{package}/**")));
    let require = format!("{folder}/<package>/CHANGELOG.md");
    Some(Habit { when, require })
}

/// Whether a release tool writes the changelog from the commits.
fn is_written_by_a_tool(project: Project) -> bool {
    let manifests = project.text("package.json") + &project.text("pyproject.toml");
    let is_tools_file = |file: &RepoPath| {
        file.starts_with(".releaserc")
            || file.starts_with(".versionrc")
            || file.contains("release-please")
    };
    let tools = [
        "semantic-release",
        "semantic_release",
        "standard-version",
        "conventional-changelog",
        "commit-and-tag-version",
        "changelogen",
        "tool.git-cliff",
        "tool.commitizen",
    ];
    project.files.iter().any(is_tools_file)
        || project.has_any(
            "cliff.toml release-plz.toml release.config.js release.config.cjs release.config.mjs \
             cog.toml .cz.toml",
        )
        || tools.iter().any(|tool| manifests.contains(tool))
}
