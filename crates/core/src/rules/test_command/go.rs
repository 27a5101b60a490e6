//! `go test`, which runs a package, narrowed to the functions of one file.

use checkrein_shell::text::listed;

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
    let constraint = text
        .lines()
        .find_map(|line| line.strip_prefix("//go:build "))
        .unwrap_or_default();
    // Meeting the first alternative of the build constraint is enough. A tag that names a system
    // cannot be switched on.
    let wanted = constraint
        .split("||")
        .next()
        .unwrap_or_default()
        .split(['&', '(', ')', ' ']);
    let is_own_tag = |tag: &&str| {
        !tag.is_empty()
            && tag.chars().all(|c| c.is_alphanumeric() || c == '_')
            && !listed(
                "linux darwin windows unix freebsd amd64 arm64 wasm js cgo",
                tag,
            )
    };
    let tags: Vec<_> = wanted.filter(is_own_tag).collect();
    let tags = if tags.is_empty() {
        String::new()
    } else {
        format!(" -tags {}", tags.join(","))
    };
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
