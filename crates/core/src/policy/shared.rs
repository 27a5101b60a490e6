//! Where a shared policy comes from, and the copy of it that a repository keeps.
//!
//! Hooks never use the network, so `checkrein sync` commits the shared policy's text under a
//! header. The header is comments, which keeps the copy valid TOML.

use serde::Deserialize;
use toml::Spanned;

use crate::ids::CommitId;
use crate::policy::error::{Checked, explain, problem};
use crate::policy::{PATH, raw};
use crate::text;

/// The copy of the policy that the repository's own extends, then of the one which that extends,
/// and so on.
pub const COPIES: [&str; 3] = [
    ".ai/shared-policy.toml",
    ".ai/shared-policy-2.toml",
    ".ai/shared-policy-3.toml",
];

const NOTICE: &str =
    "# A copy of a shared policy, which `checkrein sync` writes. Change it at its source.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// An address that `git clone` takes.
    pub git: String,
    pub path: String,
    /// A branch, a tag or a commit.
    pub reference: String,
}

impl Origin {
    /// What a policy's text extends. The rest of that text is not checked.
    pub fn named_in(text: &str) -> Checked<Option<Self>> {
        #[derive(Deserialize)]
        struct Head {
            extends: Option<Spanned<raw::Extends>>,
        }
        let text = text::without_bom(text);
        let head: Head = toml::from_str(text).or_else(|error| explain(&error, text))?;
        head.extends.map(Self::checked).transpose()
    }

    pub(super) fn checked(raw: Spanned<raw::Extends>) -> Checked<Self> {
        let span = raw.span();
        let raw::Extends {
            git,
            path,
            reference,
        } = raw.into_inner();
        let origin = Self {
            git: git.trim().into(),
            path: path
                .as_deref()
                .unwrap_or(PATH)
                .trim()
                .trim_start_matches("./")
                .trim_start_matches('/')
                .into(),
            reference: reference.as_deref().unwrap_or("HEAD").trim().into(),
        };
        for part in [&origin.git, &origin.path, &origin.reference] {
            if part.is_empty() || part.starts_with('-') || part.contains(char::is_control) {
                let message = "a part of `extends` is empty, starts with `-` or holds a line break";
                return problem(
                    span,
                    message,
                    "write it like \"https://github.com/your-org/policies\"",
                );
            }
        }
        if has_credentials(&origin.git) {
            let message =
                "the address in `extends` holds a password or a token, which would be committed";
            // The error gets no place, since it would then print the line with the secret.
            return problem(
                0..0,
                message,
                "take it out; git's own credential helper is used",
            );
        }
        Ok(origin)
    }
}

/// Whether an address holds a password or a token. A user name alone is usual for ssh, but over
/// http it may be a token.
fn has_credentials(address: &str) -> bool {
    let Some((scheme, rest)) = address.split_once("://") else {
        return false;
    };
    let host = rest.split('/').next().unwrap_or_default();
    host.rsplit_once('@')
        .is_some_and(|(user, _)| user.contains(':') || scheme.to_lowercase().starts_with("http"))
}

/// One version of a shared policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pinned {
    pub origin: Origin,
    pub commit: CommitId,
}

impl Pinned {
    /// Reads a copy's header.
    pub fn of_copy(copy: &str) -> Option<Self> {
        let mut lines = text::without_bom(copy).lines().skip(1);
        let mut field = |name: &str| Some(lines.next()?.strip_prefix(name)?.trim().to_owned());
        let origin = Origin {
            git: field("# git:")?,
            path: field("# path:")?,
            reference: field("# ref:")?,
        };
        let commit = field("# commit:")?;
        let is_id = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then_some(Self {
            origin,
            commit: CommitId::new(commit),
        })
    }

    /// The copy of `policy`, which is the shared policy's text at this commit.
    pub fn copy(&self, policy: &str) -> String {
        let Origin {
            git,
            path,
            reference,
        } = &self.origin;
        format!(
            "{NOTICE}\n# git: {git}\n# path: {path}\n# ref: {reference}\n# commit: {}\n\n{}\n",
            self.commit,
            text::plain_lines(text::without_bom(policy)).trim_end()
        )
    }

    /// Names it to a person.
    pub fn described(&self) -> String {
        let short = self.commit.get(..12).unwrap_or(&self.commit);
        format!("{} in {} at {short}", self.origin.path, self.origin.git)
    }
}

/// The texts that a policy is made of.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sources {
    pub own: String,
    /// The texts of the first few of [`COPIES`].
    pub copies: Vec<String>,
}

impl Sources {
    /// `read` gives the text of a file from the project's root. `None` if there is no policy.
    pub fn read<E>(
        mut read: impl FnMut(&'static str) -> Result<Option<String>, E>,
    ) -> Result<Option<Self>, E> {
        let Some(own) = read(PATH)? else {
            return Ok(None);
        };
        let mut copies = Vec::new();
        for path in COPIES {
            // Most policies extend nothing, and then no further file is opened.
            if !copies.last().unwrap_or(&own).contains("extends") {
                break;
            }
            let Some(copy) = read(path)? else { break };
            copies.push(copy);
        }
        Ok(Some(Self { own, copies }))
    }

    /// Each file's path and text, the repository's own first.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let copies = COPIES
            .into_iter()
            .zip(self.copies.iter().map(String::as_str));
        [(PATH, self.own.as_str())].into_iter().chain(copies)
    }
}

/// Whether this file may be a part of the policy.
pub fn is_source(path: &str) -> bool {
    path == PATH || COPIES.contains(&path)
}
