//! Which files may hold secret values, by their names.

use checkrein_shell::Tracking;
use checkrein_shell::text::{base_name, listed};

use crate::secrets::shapes::{KEY_END, KEY_START};
use crate::text::extension;

/// A larger file is taken to be data, and is not searched for credentials.
pub const MAX_SETTINGS_BYTES: usize = 256 << 10;
const FORMATS: &str =
    "json jsonc yml yaml toml ini cfg conf config properties tfvars tfstate env vars";
/// People keep credentials under these names, whether or not the policy lists them.
const CREDENTIAL_FILES: &str = ".envrc .dev.vars .npmrc .yarnrc.yml .pypirc .netrc .pgpass \
                                .secrets .git-credentials .flaskenv credentials secrets";

/// Whether the file is `.env`, `.env.production` or the like.
fn is_dotenv(path: &str) -> bool {
    let name = base_name(path).to_lowercase();
    name == ".env" || name.starts_with(".env.")
}

/// Whether a file of the project lies among tests, examples or translations, where people make
/// passwords up.
pub fn is_among_samples(path: &str) -> bool {
    const FOLDERS: &str = "test tests __tests__ spec e2e fixtures __fixtures__ testdata mocks \
                           __mocks__ cassettes example examples docs locales locale i18n lang \
                           translations";
    path.rsplit('/')
        .skip(1)
        .any(|folder| listed(FOLDERS, folder))
}

/// How readily a value in a file is taken for a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The policy lists the file, it is among the user's credentials, or it is a `.env` or `.key`
    /// file that git does not track. Any random value counts.
    SecretFile,
    /// Its name, such as `.dev.vars`, is one for credentials. Any value with a secret's name
    /// counts.
    Credentials,
    /// It may be a fixture or a translation, so the name and the value must both look like a
    /// secret's.
    Settings,
    /// An example or a script. Only a random value under a secret's name counts.
    Unlikely,
}

impl Source {
    /// How to read a file that the policy does not list. `None` if its values are no secrets.
    pub fn of_unlisted(path: &str, tracking: Tracking) -> Option<Self> {
        let is_example = base_name(path)
            .split('.')
            .any(|part| listed("example sample template dist", part));
        match (Self::by_name(path)?, tracking) {
            (Self::Settings | Self::Unlikely, Tracking::Tracked) => None,
            (Self::Credentials, _) if is_example => Some(Self::Unlikely),
            // The file is committed and the whole team reads it, so only a value that is plainly a
            // credential counts.
            (Self::Credentials, Tracking::Tracked) => Some(Self::Settings),
            _ if is_dotenv(path) || extension(path) == "key" => Some(Self::SecretFile),
            (source, _) => Some(source),
        }
    }

    /// How to read a file, going by its name alone. The result is `None` if it holds no settings.
    pub fn by_name(path: &str) -> Option<Self> {
        let name = base_name(path).to_lowercase();
        let ending = extension(&name);
        let has_format = listed(FORMATS, ending);
        let has_telling_word = name
            .split(['.', '-', '_'])
            .any(|word| listed("secret secrets credentials local", word));
        if is_dotenv(&name)
            || listed("env tfvars key", ending)
            || name.starts_with(".dev.vars.")
            || listed(CREDENTIAL_FILES, &name)
            || (has_format && has_telling_word)
        {
            Some(Self::Credentials)
        } else if has_format || !name.trim_start_matches('.').contains('.') {
            Some(Self::Settings)
        } else if has_telling_word && listed("sh py rb php", ending) {
            Some(Self::Unlikely)
        } else {
            None
        }
    }
}

/// Whether a file holds certificates or public keys, and nothing else but comments.
pub fn is_public_pem(text: &str) -> bool {
    const PUBLIC: [&str; 4] = ["CERTIFICATE", "PUBLIC KEY", "CRL", "PARAMETERS"];
    let mut is_in_block = false;
    for line in text.lines().map(str::trim) {
        if line.starts_with(KEY_START) {
            is_in_block = PUBLIC.iter().any(|kind| line.contains(kind));
        }
        if !is_in_block && !line.is_empty() && !line.starts_with('#') {
            return false;
        }
        if line.starts_with(KEY_END) {
            is_in_block = false;
        }
    }
    text.contains(KEY_START)
}
