//! What the built-in rule `secrets` finds in a file that is about to be committed, and how it is
//! said.

use checkrein_shell::Tracking;
use checkrein_shell::text::{base_name, listed, printable};

use crate::diagnostic::Place;
use crate::ids::RepoPath;
use crate::policy::Policy;
use crate::rules::unmet::Finding;
use crate::secrets::files::{MAX_SETTINGS_BYTES, Source, is_among_samples, is_public_pem};
use crate::secrets::finder::{Finder, Found, Sign};
use crate::secrets::values::{self, SecretValue};

/// The most secrets that are reported for one file.
const MAX_IN_FILE: usize = 50;

pub struct Leak {
    pub path: RepoPath,
    /// Such as "a GitHub token". It never holds the secret.
    pub what: String,
    /// `None` if the whole file is secret.
    pub place: Option<Place>,
    /// The secret as the file has it. This is empty if the whole file is secret.
    spelling: String,
}

/// Whether a file is too secret to commit. `[never] read` alone does not show that, since teams
/// also list data or lockfiles there to keep an agent from reading them. So the path must suggest
/// secrets too.
pub fn is_secret_file(policy: &Policy, path: &str) -> bool {
    const WORDS: &str = "env secret secrets credential credentials key keys token tokens password \
                         passwords private pem p8 p12 pfx jks keystore rsa ed25519 ecdsa";
    let speaks_of_secrets = || {
        Source::by_name(path) == Some(Source::Credentials)
            || path
                .to_lowercase()
                .split(['/', '.', '-', '_'])
                .any(|word| listed(WORDS, word))
    };
    policy.is_secret(path) && speaks_of_secrets()
}

/// The secret values that a file itself sets, going by what kind of file its path says it is.
fn own_values(policy: &Policy, path: &str, text: &str) -> Vec<SecretValue> {
    let source = if is_secret_file(policy, path) {
        Some(Source::SecretFile)
    } else {
        Source::of_unlisted(path, Tracking::Tracked)
    };
    let mut own = match source {
        Some(source) => values::in_file(base_name(path), text, source),
        None if Source::by_name(path).is_some()
            && !is_among_samples(path)
            && text.len() <= MAX_SETTINGS_BYTES =>
        {
            let mut found = values::in_file(base_name(path), text, Source::Settings);
            found.retain(SecretValue::is_surely_one);
            found
        }
        None => Vec::new(),
    };
    // A value that itself says "password" or "secret" is taken for an example, like the
    // `my-password-1` of many manuals.
    own.retain(|value| {
        let lower = value.text.to_lowercase();
        value.is_plainly_one() && !lower.contains("password") && !lower.contains("secret")
    });
    own
}

/// The secrets in one version of a file. `finder` knows the values of the user's own files.
pub fn leaks(policy: &Policy, finder: &Finder, path: &str, text: &str) -> Vec<Leak> {
    let own = own_values(policy, path, text);
    let has_own = !own.is_empty();
    let own = Finder::new(own);
    let mut found = finder.find_certain(text);
    if has_own {
        found.extend(own.find_certain(text));
        found.sort_by_key(|secret| secret.range.start);
        found.dedup_by(|next, kept| next.range.start < kept.range.end);
    }
    // Firebase's key for the web is meant to be published.
    found.retain(|secret| {
        let is_googles = text
            .get(secret.range.clone())
            .is_some_and(|key| key.starts_with("AIza"));
        !is_googles || !text.contains("firebase")
    });
    found.truncate(MAX_IN_FILE);
    let leak = |secret: Found| Leak {
        path: RepoPath::new(path),
        what: described(&secret),
        place: Some(Place::unquoted(path, text, secret.range.start)),
        spelling: text.get(secret.range).unwrap_or_default().into(),
    };
    found.into_iter().map(leak).collect()
}

fn described(secret: &Found) -> String {
    match secret.sign {
        Sign::Shape => secret.name.into(),
        Sign::Value | Sign::Likeness => format!("the value of {}", printable(secret.name)),
    }
}

/// Finds a secret in a commit's message, which is pushed with the commit. `subject` names the
/// message, such as "the commit's message".
pub fn in_message(finder: &Finder, subject: &str, message: &str) -> Option<Finding> {
    let found = finder.find_certain(message);
    Some(Finding {
        sentence: format!("{subject} holds {}", described(found.first()?)),
        remedy: "word the message without it".into(),
        case_for_waiver: "it is no real secret",
        place: None,
    })
}

/// A new file that the policy lists as secret. `text` is `None` if it was not read.
pub fn secret_file(policy: &Policy, path: &str, text: Option<&str>) -> Option<Leak> {
    let is_harmless = |text: &str| text.trim().is_empty() || is_public_pem(text);
    (is_secret_file(policy, path) && !text.is_some_and(is_harmless)).then(|| Leak {
        path: RepoPath::new(path),
        what: "a secret file, by [never] read".into(),
        place: None,
        spelling: String::new(),
    })
}

impl Leak {
    /// A line that any file with this secret has. `None` for a whole file.
    pub fn first_line(&self) -> Option<&str> {
        self.spelling.lines().next()
    }

    /// Whether `text` holds this secret. Lines are compared one by one, since a key's line ends may
    /// differ there.
    pub fn is_in(&self, text: &str) -> bool {
        !self.spelling.is_empty() && self.spelling.lines().all(|line| text.contains(line.trim()))
    }

    /// `commit` is the one that added it, if a later one took it out again.
    pub fn finding(self, commit: Option<&str>) -> Finding {
        let (subject, mut remedy) = match &self.place {
            Some(place) => (
                format!("{} holds", printable(&place.line_address())),
                "take it out, and have the program read it from the environment",
            ),
            None => (
                format!("{} is", printable(&self.path)),
                "leave it out of the commit, and add it to .gitignore",
            ),
        };
        let mut sentence = format!("{subject} {}", self.what);
        if let Some(commit) = commit {
            sentence = format!("in commit {commit}, {sentence}");
            remedy = "rewrite the branch without it, and rotate the secret if it was pushed";
        }
        Finding {
            sentence,
            remedy: remedy.into(),
            case_for_waiver: "it is no real secret",
            place: self.place,
        }
    }
}
