//! The little that differs between Unix and Windows.

pub use system::*;

#[cfg(unix)]
mod system {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    use std::path::Path;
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

    /// Only Linux tells who we are without a call to the C library.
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
