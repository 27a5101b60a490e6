//! Makes and checks SSH signatures on people's approvals and decisions, with `ssh-keygen`.

use std::path::{Path, PathBuf};
use std::process::Command;

use checkrein_core::ids::Digest;
use checkrein_core::policy::Policy;
use checkrein_core::ticket::Origin;
use checkrein_core::ticket::record::{Proof, Record};
use checkrein_core::work_tree::WorkTree;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::sys::{disk, files, process};

const NAMESPACE: &str = "checkrein";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SignatureCheck {
    Fresh,
    /// An earlier answer will do. A script could forge one, so this is only for the guard, which
    /// asks on every write.
    Remembered,
}

/// What is signed: a record as its file has it, less the signature, so that new fields in a later
/// version change nothing. The ticket's start is signed too, so that a signature fits no other
/// ticket or repository.
pub fn payload(origin: &Origin, mut record: serde_json::Value) -> String {
    if let Some(fields) = record.as_object_mut() {
        fields.shift_remove("signature");
    }
    serde_json::json!([origin, record]).to_string()
}

/// The file of git's `user.signingkey`. If the setting is a public key, that is written to
/// `scratch`.
fn configured_key(tree: &WorkTree, home: &Path, scratch: &Path) -> Option<PathBuf> {
    let setting = Git::at(&tree.root).config("user.signingkey")?;
    // git also takes the public key itself, whose private half is in an SSH agent.
    let literal = setting.trim_start_matches("key::");
    if literal.contains(' ') && !Path::new(literal).exists() {
        let file = scratch.join("key.pub");
        files::write(&file, literal.as_bytes()).ok()?;
        return Some(file);
    }
    match setting.strip_prefix("~/") {
        Some(rest) => Some(home.join(rest)),
        None => Some(setting.into()),
    }
}

/// The key that git signs with, or else the first of SSH's usual ones.
fn default_key(tree: &WorkTree, scratch: &Path) -> Result<PathBuf> {
    let home = disk::home().unwrap_or_default();
    let usual = ["id_ed25519_sk", "id_ed25519", "id_ecdsa", "id_rsa"]
        .map(|name| home.join(".ssh").join(name));
    let mut keys = configured_key(tree, &home, scratch)
        .into_iter()
        .chain(usual);
    keys.find(|file| file.exists()).ok_or_else(|| {
        Error::new("the policy names signers, and no SSH key was found")
            .help("pass `--key FILE`, or set git's user.signingkey")
    })
}

/// Signs a record. It fails if the key is not that of one of the policy's signers.
pub fn sign(
    tree: &WorkTree,
    policy: &Policy,
    origin: &Origin,
    record: &mut Record,
    key: Option<&Path>,
) -> Result<()> {
    let scratch = files::scratch_folder()?;
    let key = match key {
        Some(key) => key.to_owned(),
        None => default_key(tree, scratch.path())?,
    };
    let mut command = Command::new("ssh-keygen");
    command
        .args(["-Y", "sign", "-n", NAMESPACE, "-f"])
        .arg(&key);
    let payload = payload(origin, serde_json::json!(record));
    let output = process::output(&mut command, payload.as_bytes()).map_err(|cause| {
        Error::new(format!("cannot run ssh-keygen: {cause}")).help("install OpenSSH")
    })?;
    if !output.status.success() {
        return Err(Error::new(format!(
            "ssh-keygen could not sign: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    record.signature = Some(String::from_utf8_lossy(&output.stdout).into_owned());
    let Some(signer) = signer(tree, policy, record, &payload, SignatureCheck::Fresh) else {
        let message = format!(
            "{} is not the key of any of the policy's signers, so nothing was recorded",
            key.display()
        );
        return Err(Error::new(message).help("pass `--key FILE`"));
    };
    record.proof = Proof::Signed(signer);
    Ok(())
}

/// The policy's signer who signed this record.
pub fn signer(
    tree: &WorkTree,
    policy: &Policy,
    record: &Record,
    payload: &str,
    check: SignatureCheck,
) -> Option<String> {
    let signature = record.signature.as_ref()?;
    let signers = policy.pipeline.signers.texts().join("\n") + "\n";
    let known = tree
        .shared_state_dir()
        .join("signatures")
        .join(Digest::of([signers.as_str(), signature, payload].join("\0")).as_str());
    if check == SignatureCheck::Remembered
        && let Some(principal) = files::read_lossy(&known)
    {
        return Some(principal);
    }
    let scratch = files::scratch_folder().ok()?;
    files::write(&scratch.path().join("signers"), signers.as_bytes()).ok()?;
    files::write(&scratch.path().join("signature"), signature.as_bytes()).ok()?;
    // The key is checked as of the record's time, so one that has expired since still counts.
    let time = format!(
        "-Overify-time={}Z",
        record.at.replace(|c: char| !c.is_ascii_digit(), "")
    );
    let ask = |arguments: &[&str], input: &str| {
        let mut command = Command::new("ssh-keygen");
        command
            .current_dir(scratch.path())
            .arg("-Y")
            .args(arguments)
            .args(["-f", "signers", "-s", "signature", &time]);
        process::output(&mut command, input.as_bytes())
            .ok()
            .filter(|output| output.status.success())
    };
    let principal = String::from_utf8_lossy(&ask(&["find-principals"], "")?.stdout)
        .lines()
        .next()?
        .to_owned();
    ask(&["verify", "-n", NAMESPACE, "-I", &principal], payload)?;
    if check == SignatureCheck::Remembered {
        drop(files::write_unsynced(&known, principal.as_bytes()));
    }
    Some(principal)
}
