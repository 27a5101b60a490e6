//! `go test`, which runs a package, narrowed to the functions of one file.

use crate::rules::test_command::{FolderCommand, TestFile};
use crate::text::shell_quote;

pub fn command(file: &TestFile) -> FolderCommand {
    let module = file.nearest_with("go.mod").unwrap_or(file.root);
    let path = file.relative_to(module);
    let package = path
        .rsplit_once('/')
        .map_or(".".into(), |(folder, _)| format!("./{folder}"));
    let text = file.text();
    let functions = text
        .lines()
        .filter_map(|line| Some(line.strip_prefix("func ")?.split_once('(')?.0));
    let is_test = |name: &&str| {
        ["Test", "Example", "Fuzz"]
            .iter()
            .any(|kind| name.starts_with(kind))
            && *name != "TestMain"
    };
    let tests: Vec<_> = functions.filter(is_test).collect();
    let tags = text
        .lines()
        .find_map(|line| line.strip_prefix("//go:build "))
        .map(str::trim)
        .filter(|tag| tag.chars().all(|c| c.is_alphanumeric() || c == '_'));
    let tags = tags.map(|tag| format!(" -tags {tag}")).unwrap_or_default();
    let filter = if tests.is_empty() {
        String::new()
    } else {
        format!(" -run {}", shell_quote(&format!("^({})$", tests.join("|"))))
    };
    (
        module.to_owned(),
        format!("go test{tags} {}{filter}", shell_quote(&package)),
    )
}
