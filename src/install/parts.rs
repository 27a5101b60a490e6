//! How much of the product a repository has set up.

use std::path::Path;

use checkrein_core::paths::CONSTITUTION_FILES;

use crate::assets::stamp::STAMP_END;
use crate::assets::{self, AssetKind, Shipped};
use crate::client;
use crate::sys::error::Result;
use crate::sys::files;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parts {
    /// The policy, the hooks, a reviewer and a writer of docs.
    Everyday,
    /// Also the agents and commands that take a ticket to a pull request, the constitution and
    /// memory.
    WithTickets,
}

impl Parts {
    /// Tells from the files which parts are set up. There is no setting for it, since repositories
    /// that earlier releases set up would lack one.
    pub fn of(root: &Path) -> Result<Self> {
        if CONSTITUTION_FILES
            .iter()
            .any(|path| root.join(path).exists())
        {
            return Ok(Self::WithTickets);
        }
        let blank = client::blank_policy()?;
        for shipped in assets::ALL
            .iter()
            .filter(|shipped| !Self::Everyday.holds(shipped))
        {
            for file in client::ALL
                .iter()
                .filter_map(|client| client.file(shipped, &blank))
            {
                let text = files::read_lossy(&root.join(file.path));
                if text.is_some_and(|text| text.contains(STAMP_END)) {
                    return Ok(Self::WithTickets);
                }
            }
        }
        Ok(Self::Everyday)
    }

    /// Whether a shipped file belongs to these parts. Every agent does, since its entry in the
    /// policy decides whether it is installed.
    pub fn holds(self, shipped: &Shipped) -> bool {
        match (self, shipped.kind) {
            (Self::WithTickets, _) | (_, AssetKind::Agent) => true,
            (Self::Everyday, AssetKind::Command) => {
                ["review-change", "update-docs"].contains(&shipped.name)
            }
            (Self::Everyday, AssetKind::Rule) => false,
        }
    }
}
