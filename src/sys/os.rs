//! The little that differs between Unix and Windows.

pub use system::*;

/// A byte of a name that is not UTF-8 stands as this character plus its value. Unicode leaves these
/// for private use.
const ESCAPED_BYTES: u32 = 0x10_ff00;

/// A file's name as text, from which [`name_of_text`] gets the same bytes again.
pub fn text_of_name(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(
            chunk
                .invalid()
                .iter()
                .filter_map(|byte| char::from_u32(ESCAPED_BYTES + u32::from(*byte))),
        );
    }
    text
}

pub fn name_of_text(text: &str) -> Vec<u8> {
    let mut name = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(ESCAPED_BYTES) {
            Some(byte) => name.push(byte as u8),
            None => name.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    name
}

#[cfg(unix)]
mod system {
    use std::ffi::OsString;
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    use std::path::{Path, PathBuf};
    use std::process::Command;

    pub fn is_executable(file: &Metadata) -> bool {
        file.mode() & 0o111 != 0
    }

    pub fn with_execute(file: &Metadata) -> Permissions {
        Permissions::from_mode(file.mode() | 0o111)
    }

    pub fn without_execute(file: &Metadata) -> Permissions {
        Permissions::from_mode(file.mode() & !0o111)
    }

    pub fn mode(file: &Metadata) -> u32 {
        file.mode() & 0o7777
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(mode))
    }

    /// Whether a hard link leads to the file too.
    pub fn has_other_names(file: &Metadata) -> bool {
        file.nlink() > 1
    }

    pub fn path_to_text(path: &Path) -> String {
        super::text_of_name(path.as_os_str().as_encoded_bytes())
    }

    pub fn text_to_path(text: &str) -> PathBuf {
        OsString::from_vec(super::name_of_text(text)).into()
    }

    /// Whether this process's user owns `path`. It is false where `/proc` is missing, since only
    /// that tells the user without a call to the C library.
    pub fn is_known_to_be_ours(path: &Path) -> bool {
        let owner = |path: &Path| path.metadata().ok().map(|entry| entry.uid());
        owner(Path::new("/proc/self")).is_some_and(|we| owner(path) == Some(we))
    }

    /// What a new file gets, before the umask.
    pub fn usual_permissions() -> Option<Permissions> {
        Some(Permissions::from_mode(0o666))
    }

    /// Closes a folder to other users.
    pub fn make_private(folder: &Path) -> io::Result<()> {
        std::fs::set_permissions(folder, Permissions::from_mode(0o700))
    }

    /// Gives the file's number on the disk, and when it last changed in any way, in nanoseconds
    /// since 1970.
    pub fn identity(file: &Metadata) -> (u64, u128) {
        (
            file.ino(),
            file.ctime().max(0) as u128 * 1_000_000_000 + file.ctime_nsec() as u128,
        )
    }

    pub fn open_for_lock(folder: &Path) -> io::Result<File> {
        File::open(folder)
    }

    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        unix::fs::symlink(target, link)
    }

    pub fn parent_process() -> Option<u32> {
        Some(unix::process::parent_id())
    }

    pub const SHELL: &str = "/bin/sh";

    /// Gives the command a process group of its own.
    pub fn set_apart(command: &mut Command) {
        command.process_group(0);
    }
}

#[cfg(windows)]
mod system {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::windows;
    use std::os::windows::process::CommandExt;
    use std::path::Path;
    use std::process::Command;
    use std::time::UNIX_EPOCH;

    pub fn is_executable(_: &Metadata) -> bool {
        true
    }

    pub fn with_execute(file: &Metadata) -> Permissions {
        file.permissions()
    }

    pub fn without_execute(file: &Metadata) -> Permissions {
        file.permissions()
    }

    pub fn mode(_: &Metadata) -> u32 {
        0o644
    }

    pub fn set_mode(_: &File, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn has_other_names(_: &Metadata) -> bool {
        false
    }

    pub fn path_to_text(path: &Path) -> String {
        checkrein_shell::fs::slashed(path)
    }

    pub fn text_to_path(text: &str) -> std::path::PathBuf {
        text.into()
    }

    pub fn is_known_to_be_ours(_: &Path) -> bool {
        false
    }

    pub fn usual_permissions() -> Option<Permissions> {
        None
    }

    pub fn make_private(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn identity(file: &Metadata) -> (u64, u128) {
        (
            0,
            file.modified()
                .ok()
                .and_then(|at| at.duration_since(UNIX_EPOCH).ok())
                .unwrap_or_default()
                .as_nanos(),
        )
    }

    pub fn open_for_lock(folder: &Path) -> io::Result<File> {
        File::options()
            .create(true)
            .append(true)
            .open(folder.join(".lock"))
    }

    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        windows::fs::symlink_dir(target, link)
    }

    pub fn parent_process() -> Option<u32> {
        None
    }

    pub const SHELL: &str = "sh";

    pub fn set_apart(command: &mut Command) {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }
}
