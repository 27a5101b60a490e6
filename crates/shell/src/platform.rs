//! How each operating system reads a path and a program's name.
//!
//! This only works on text, so the rules of every system can be tested on any of them.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Default for Platform {
    /// The one that this program was built for.
    fn default() -> Self {
        if cfg!(windows) {
            Self::Windows
        } else if cfg!(target_os = "macos") {
            Self::MacOs
        } else {
            Self::Linux
        }
    }
}

impl Platform {
    /// Whether its usual disks take `A` and `a` for one name.
    pub fn ignores_case(self) -> bool {
        self != Self::Linux
    }

    /// One spelling for all the ways of writing a path, with `/` between its names. Letter case
    /// is left as it is.
    pub fn path(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Linux => text.into(),
            Self::MacOs if text.is_ascii() => text.into(),
            Self::MacOs => text.nfc().collect::<String>().into(),
            Self::Windows => windows_path(text).into(),
        }
    }

    /// An argument as a program gets it. Git Bash turns `/c/work` into `C:/work`.
    pub fn argument(self, word: String) -> String {
        if self == Self::Windows {
            with_drive(&word).unwrap_or(word)
        } else {
            word
        }
    }

    /// The name of the program that a command's first word starts.
    pub fn program(self, word: &str) -> Cow<'_, str> {
        match self {
            Self::Linux => word.into(),
            Self::MacOs => match word.rsplit_once('/') {
                Some((folder, name)) => format!("{folder}/{}", name.to_lowercase()).into(),
                None => word.to_lowercase().into(),
            },
            Self::Windows => windows_path(word).to_lowercase().into(),
        }
    }
}

fn with_drive(path: &str) -> Option<String> {
    let (drive, rest) = path
        .strip_prefix("/cygdrive")
        .unwrap_or(path)
        .strip_prefix('/')?
        .split_once('/')?;
    (drive.len() == 1 && drive.starts_with(|c: char| c.is_ascii_alphabetic()))
        .then(|| format!("{}:/{rest}", drive.to_uppercase()))
}

fn windows_path(text: &str) -> String {
    let text = text.replace('\\', "/");
    let text = match text.strip_prefix("//?/").or(text.strip_prefix("//./")) {
        Some(rest) => rest
            .strip_prefix("UNC/")
            .map_or(rest.to_owned(), |share| format!("//{share}")),
        None => with_drive(&text).unwrap_or(text),
    };
    let has_drive =
        text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.get(1..2) == Some(":");
    let (drive, rest) = text
        .split_at_checked(if has_drive { 2 } else { 0 })
        .unwrap_or_default();
    // Windows drops the dots and spaces that end a name, and what follows a colon is a stream of
    // the same file.
    let names = rest.split('/').map(|name| match name {
        "." | ".." => name,
        _ => name
            .split(':')
            .next()
            .unwrap_or(name)
            .trim_end_matches(['.', ' ']),
    });
    drive.to_uppercase() + &names.collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::Platform::*;
    use crate::fs::resolve;
    use crate::in_memory::InMemory;

    #[test]
    fn windows_has_many_spellings_of_one_file() {
        for text in [
            r"C:\proj\.ai\policy.toml",
            "c:/proj/.ai/policy.toml",
            "/c/proj/.ai/policy.toml",
            r"\\?\C:\proj\.ai\policy.toml",
            r"C:\proj\.ai.\policy.toml ",
            r"C:\proj\.ai\policy.toml::$DATA",
        ] {
            assert_eq!(Windows.path(text), "C:/proj/.ai/policy.toml", "{text}");
            assert_eq!(Linux.path(text), text);
        }
        assert_eq!(
            Windows.path(r"\\?\UNC\server\share\..\a"),
            "//server/share/../a"
        );
        assert_eq!(Windows.argument("/c".into()), "/c");
    }

    #[test]
    fn macos_has_one_name_for_both_forms_of_a_letter() {
        assert_eq!(MacOs.path("cle\u{301}s/a"), "cl\u{e9}s/a");
        assert_ne!(Linux.path("cle\u{301}s/a"), "cl\u{e9}s/a");
    }

    #[test]
    fn case_counts_only_on_linux() {
        for (platform, program, path) in [
            (Linux, "Git", "/PROJ/.AI/New"),
            (MacOs, "git", "/proj/.ai/New"),
            (Windows, "git", "/proj/.ai/New"),
        ] {
            let disk = InMemory {
                platform,
                ..InMemory::with_files(Path::new("/proj"), [".ai/policy.toml"])
            };
            assert_eq!(platform.program("Git"), program);
            assert_eq!(resolve(&disk, Path::new("/PROJ/.AI/New")), Path::new(path));
        }
    }
}
