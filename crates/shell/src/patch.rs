//! The files that a patch in the `*** Begin Patch` format touches.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchAction {
    /// The file's whole content is written anew.
    Whole,
    Edit,
    Deletion,
}

pub fn paths(patch: &str) -> Vec<(&str, PatchAction)> {
    let headers = [
        ("*** Add File:", PatchAction::Whole),
        ("*** Update File:", PatchAction::Edit),
        ("*** Delete File:", PatchAction::Deletion),
        ("*** Move to:", PatchAction::Whole),
    ];
    patch
        .lines()
        .filter_map(|line| {
            headers.iter().find_map(|(header, change)| {
                Some((line.trim().strip_prefix(header)?.trim(), *change))
            })
        })
        .collect()
}
