//! `dotnet test`, narrowed to the class that a file is named after.

use crate::rules::test_command::{FolderCommand, TestFile, argument};
use crate::text::shell_quote;

pub fn is_test(path: &str) -> bool {
    path.ends_with("Tests.cs") || path.ends_with("Test.cs")
}

pub fn command(file: &TestFile) -> Option<FolderCommand> {
    let (folder, project) = file.folders().find_map(|folder| {
        let mut names = file.disk.entries(folder).into_iter().map(|(name, _)| name);
        Some((folder, names.find(|name| name.ends_with(".csproj"))?))
    })?;
    let filter = format!(
        "FullyQualifiedName~{}",
        file.path.file_stem()?.to_string_lossy()
    );
    Some((
        folder.to_owned(),
        format!(
            "dotnet test {} --filter {}",
            argument(&project),
            shell_quote(&filter)
        ),
    ))
}
