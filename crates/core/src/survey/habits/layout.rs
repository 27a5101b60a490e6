//! Proposes the rules that a repository's folders suggest, with no need of its history.

use checkrein_shell::text::base_name;

use crate::survey::habits::Proposal;
use crate::survey::{Project, is_plain};
use crate::text::extension;

pub fn docs_folder(project: Project) -> Option<&'static str> {
    ["docs", "doc", "documentation"]
        .into_iter()
        .find(|folder| project.has_folder(folder))
}

pub fn all_sources(project: Project) -> Vec<String> {
    let folders = project
        .source_folders()
        .into_iter()
        .filter(|folder| is_plain(folder));
    let mut patterns: Vec<_> = folders.map(|folder| format!("{folder}/**")).collect();
    if patterns.is_empty() {
        // A small project keeps its code at the root.
        let is_used = |ending: &&str| {
            project
                .files
                .iter()
                .any(|path| !path.contains('/') && extension(path) == *ending)
        };
        let endings = "go py js ts rb c sh".split(' ');
        patterns.extend(endings.filter(is_used).map(|ending| format!("/*.{ending}")));
    }
    patterns
}

/// Finds the source folder with the most subfolders that have documents of their own. Gives the
/// patterns for a rule's `when`, which leave out its other subfolders.
pub fn by_domain(project: Project, is_documented: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    let nested = ["src/features", "src/modules", "src/domains"];
    let folders = project
        .source_folders()
        .into_iter()
        .chain(nested)
        .filter(|folder| is_plain(folder));
    let counted = folders.map(|folder| {
        let (documented, rest): (Vec<_>, Vec<_>) = project
            .subfolders(folder)
            .into_iter()
            .partition(|domain| is_documented(domain));
        (documented.len(), folder, rest)
    });
    let (_, folder, undocumented) = counted
        .filter(|(count, ..)| *count > 0)
        .max_by_key(|(count, ..)| *count)?;
    let undocumented: Vec<_> = undocumented
        .into_iter()
        .filter(|name| is_plain(name) && !name.contains(','))
        .take(200)
        .collect();
    let mut when = vec![format!("{folder}/<domain>/**")];
    match undocumented.as_slice() {
        [] => {}
        [only] => when.push(format!("!{folder}/{only}/**")),
        several => when.push(format!("!{folder}/{{{}}}/**", several.join(","))),
    }
    Some(when)
}

/// Proposes that a domain's code and its documents change together. Each domain has a folder of
/// documents, or else one page.
pub fn docs_by_domain(project: Project) -> Option<Proposal> {
    let docs = docs_folder(project)?;
    let has_folder = |domain: &str| project.has_folder(&format!("{docs}/{domain}"));
    let has_page = |domain: &str| project.has(&format!("{docs}/{domain}.md"));
    let (when, require) = match by_domain(project, has_folder) {
        Some(when) => (when, pages_of_domain(project, docs)),
        None => (
            by_domain(project, has_page)?,
            vec![format!("{docs}/<domain>.md")],
        ),
    };
    Some(Proposal {
        per_branch: false,
        ..Proposal::new(project, "docs", when, require)?
    })
}

/// Patterns of the usual pages in a domain's folder, or of all its files if the project uses none
/// of those.
fn pages_of_domain(project: Project, docs: &str) -> Vec<String> {
    let mut names = vec!["ARCHITECTURE.md", "BUSINESS_CONTEXT.md"];
    names.retain(|name| {
        project
            .below(docs)
            .any(|path| path.contains('/') && base_name(path) == *name)
    });
    if names.is_empty() {
        names.push("**");
    }
    names
        .iter()
        .map(|name| format!("{docs}/<domain>/{name}"))
        .collect()
}

pub fn docs_for_all(project: Project) -> Option<Proposal> {
    Proposal::new(
        project,
        "docs",
        all_sources(project),
        vec![format!("{}/**", docs_folder(project)?)],
    )
}
