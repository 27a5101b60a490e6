//! The files in a home folder that hold credentials.

use checkrein_shell::text::listed;

use crate::client::Clients;

/// The files in which common tools keep credentials, from the home folder.
const FILES: [&str; 28] = [
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".aws/credentials",
    ".azure/accessTokens.json",
    ".azure/msal_token_cache.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/containers/auth.json",
    ".config/gcloud/access_tokens.db",
    ".config/gcloud/application_default_credentials.json",
    ".config/gcloud/credentials.db",
    ".config/gh/hosts.yml",
    ".config/git/credentials",
    ".config/glab-cli/config.yml",
    ".config/rclone/rclone.conf",
    ".config/sops/age/keys.txt",
    ".docker/config.json",
    ".gem/credentials",
    ".gnupg/secring.gpg",
    ".kube/config",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
];

/// Every file in one of these holds a credential.
const FOLDERS: [&str; 4] = [
    ".aws/sso/cache",
    ".aws/cli/cache",
    ".config/gcloud/legacy_credentials",
    ".gnupg/private-keys-v1.d",
];

pub const SSH_FOLDER: &str = ".ssh";

/// Whether a file in `.ssh` is a private key. A key may have any name, so every file counts except
/// those known to be something else.
fn is_private_key(name: &str) -> bool {
    let is_public = name.ends_with(".pub")
        || ["known_hosts", "authorized_keys", "config."]
            .iter()
            .any(|start| name.starts_with(start))
        || listed("allowed_signers config config~ rc", name);
    !is_public
}

/// The common tools' files of credentials, and the clients' own.
pub fn files(clients: Clients) -> impl Iterator<Item = &'static str> {
    FILES.into_iter().chain(
        clients
            .iter()
            .flat_map(|client| client.credential_files.iter().copied()),
    )
}

/// Whether a file holds a credential. `path` is from the home folder.
pub fn is_credential(clients: Clients, path: &str) -> bool {
    let path = path.to_lowercase();
    if let Some(name) = path.strip_prefix(".ssh/") {
        return is_private_key(name);
    }
    files(clients).any(|file| file.eq_ignore_ascii_case(&path))
        || FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether a folder holds little but credentials, so that any search of it would print one.
pub fn is_credentials_folder(path: &str) -> bool {
    listed(".ssh .aws .gnupg .kube", &path.to_lowercase())
}

/// Every file and folder that may hold a credential, from the home folder.
pub fn places(clients: Clients) -> impl Iterator<Item = &'static str> {
    files(clients).chain(FOLDERS).chain([SSH_FOLDER])
}
