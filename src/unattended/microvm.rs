//! Runs one command under a kernel of its own, in QEMU's microvm.
//!
//! This is itself started inside the usual sandbox. The guest sees the files and the network that
//! QEMU sees, so the sandbox's limits hold for both, even if the guest's kernel is broken into.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use checkrein_core::policy::Policy;
use checkrein_core::text::shell_quote;
use checkrein_shell::text::base_name;

use crate::sys::error::{Error, Result};
use crate::sys::{files, process};

const INSTALL: &str =
    "on Debian, install the packages qemu-system-x86, busybox-static and linux-image-amd64";
const KERNEL: &str = "a readable kernel in /boot";
const MODULES: [&str; 4] = ["virtio_mmio", "9pnet_virtio", "9p", "virtio_net"];
/// Under this address, QEMU lets the guest reach the loopback of the sandbox, where its proxy
/// listens.
const SANDBOX_ADDRESS: &str = "10.0.2.2";
const MEMORY_MIB: &str = "2048";

fn lacking(what: &str) -> Error {
    Error::new(format!("a microVM needs {what}")).help(INSTALL)
}

pub fn is_chosen(policy: &Policy) -> bool {
    policy.run.sandbox.iter().any(|word| word == "microvm")
}

/// What this machine lacks for a microVM.
pub fn missing() -> Option<Error> {
    let mut absent = vec!["qemu-system-x86_64", "busybox"];
    absent.retain(|program| files::on_path(program).is_none());
    if kernel().is_err() {
        absent.push(KERNEL);
    }
    (!absent.is_empty()).then(|| lacking(&absent.join(", ")))
}

/// Whether KVM can be used. The processor is checked too, since a machine may offer `/dev/kvm`
/// without its support, and the guest then hangs.
pub fn has_kvm() -> bool {
    let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    processor
        .split_whitespace()
        .any(|flag| flag == "vmx" || flag == "svm")
        && std::fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok()
}

fn numbers_in(version: &str) -> Vec<u32> {
    let parts = version.split(|c: char| !c.is_ascii_digit());
    parts.filter_map(|digits| digits.parse().ok()).collect()
}

/// The newest kernel, and the folder of its modules.
fn kernel() -> Result<(PathBuf, PathBuf)> {
    let modules = Path::new("/lib/modules");
    let image = |version: &String| PathBuf::from(format!("/boot/vmlinuz-{version}"));
    let version = files::names_in(modules)?
        .into_iter()
        .filter(|version| std::fs::File::open(image(version)).is_ok())
        .max_by_key(|version| numbers_in(version));
    version
        .map(|version| (image(&version), modules.join(version)))
        .ok_or_else(|| lacking(KERNEL))
}

/// The modules to load, each after those that it needs. `dependencies` is the text of
/// `modules.dep`, where a module that is built in has no line.
fn load_order(dependencies: &str) -> Vec<&str> {
    let mut order = Vec::new();
    for name in MODULES {
        let mut lines = dependencies.lines().filter_map(|line| line.split_once(':'));
        let file = format!("/{name}.ko");
        let Some((module, needed)) = lines.find(|(path, _)| path.contains(&file)) else {
            continue;
        };
        for path in needed.split_whitespace().rev().chain([module]) {
            if !order.contains(&path) {
                order.push(path);
            }
        }
    }
    order
}

/// The kernel's first file system, in the `newc` form of cpio.
fn archive(entries: &[(String, Vec<u8>)]) -> Vec<u8> {
    const PROGRAM_MODE: usize = 0o100_755;
    let end = ("TRAILER!!!".to_owned(), Vec::new());
    let mut bytes = Vec::new();
    for (index, (name, content)) in entries.iter().chain([&end]).enumerate() {
        // They are the inode, the mode, the owner, the group, the links, the time, the size, four
        // numbers of devices, the name's length and a checksum.
        let fields = [
            index + 1,
            PROGRAM_MODE,
            0,
            0,
            1,
            0,
            content.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let header: String = fields.iter().map(|field| format!("{field:08x}")).collect();
        for part in [format!("070701{header}{name}\0").as_bytes(), content] {
            bytes.extend(part);
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
    }
    bytes
}

/// What the guest runs, once it has our files as its root.
fn job(words: &[String], exchange: &Path) -> Result<String> {
    let quoted = |path: &Path| shell_quote(&path.to_string_lossy()).into_owned();
    let mut script = String::new();
    for (name, value) in std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
    {
        let is_proxy =
            name.to_lowercase().ends_with("_proxy") && !name.eq_ignore_ascii_case("no_proxy");
        let value = if is_proxy {
            value
                .replace("localhost", SANDBOX_ADDRESS)
                .replace("127.0.0.1", SANDBOX_ADDRESS)
        } else {
            value
        };
        if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            script += &format!("export {name}={}\n", shell_quote(&value));
        }
    }
    let here =
        std::env::current_dir().map_err(|cause| Error::io("find", Path::new("."), &cause))?;
    let command: Vec<_> = words.iter().map(|word| shell_quote(word)).collect();
    let [input, output, exit] =
        ["input", "output", "exit"].map(|name| quoted(&exchange.join(name)));
    // The guest's user is root, and the files are not.
    script += "export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'\n";
    Ok(script
        + &format!(
            "cd {} && {} <{input} >{output} 2>&1\necho $? >{exit}\n",
            quoted(&here),
            command.join(" ")
        ))
}

fn initial_file_system(modules: &Path, job_file: &Path) -> Result<Vec<u8>> {
    let read = |file: &Path, what: &str| files::read_bytes(file)?.ok_or_else(|| lacking(what));
    let busybox = files::on_path("busybox").ok_or_else(|| lacking("busybox"))?;
    let init = include_str!("../../templates/microvm-init.sh")
        .replace("\"$JOB\"", &shell_quote(&job_file.to_string_lossy()));
    let mut entries = vec![
        ("init".to_owned(), init.into_bytes()),
        ("busybox".into(), read(&busybox, "busybox")?),
    ];
    let dependencies = files::read_lossy(&modules.join("modules.dep")).unwrap_or_default();
    for (index, path) in load_order(&dependencies).into_iter().enumerate() {
        let name = format!("module-{index:02}-{}", base_name(path));
        entries.push((name, read(&modules.join(path), path)?));
    }
    Ok(archive(&entries))
}

/// The command that boots the guest, with our files as its root and our network as its own.
fn qemu(kernel: &Path, initrd: &Path) -> Command {
    // An emulated processor is too slow for the kernel to time its clock.
    let (accelerator, clock) = if has_kvm() {
        ("kvm", "")
    } else {
        ("tcg", " tsc=reliable tsc_early_khz=2000000")
    };
    let kernel_options = format!("console=ttyS0 quiet panic=-1 reboot=t{clock}");
    let root = "local,id=root,path=/,security_model=none,multidevs=remap";
    let mut qemu = Command::new("qemu-system-x86_64");
    qemu.args(["-accel", accelerator, "-M", "microvm,rtc=on"])
        .args(["-cpu", "max", "-m", MEMORY_MIB])
        .args(["-nodefaults", "-no-user-config", "-no-reboot"])
        .args(["-display", "none", "-serial", "stdio"])
        .arg("-kernel")
        .arg(kernel)
        .arg("-initrd")
        .arg(initrd)
        .args(["-append", &kernel_options])
        .args(["-fsdev", root])
        .args(["-device", "virtio-9p-device,fsdev=root,mount_tag=root"])
        .args(["-netdev", "user,id=net"])
        .args(["-device", "virtio-net-device,netdev=net"])
        .stdin(Stdio::null());
    qemu
}

/// Runs a command in a microVM, with our standard input and our variables. Returns its exit code
/// and its output.
pub fn run(words: &[String]) -> Result<(u8, String)> {
    let (image, modules) = kernel()?;
    let exchange = files::scratch_folder()?;
    let file = |name: &str| exchange.path().join(name);
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .map_err(|cause| Error::io("read", Path::new("standard input"), &cause))?;
    files::write_unsynced(&file("input"), &input)?;
    files::write_unsynced(&file("job"), job(words, exchange.path())?.as_bytes())?;
    let initrd = initial_file_system(&modules, &file("job"))?;
    files::write_unsynced(&file("initrd"), &initrd)?;
    let ended = qemu(&image, &file("initrd"))
        .output()
        .map_err(|_| lacking("qemu-system-x86_64"))?;
    let Some(exit) = files::read_lossy(&file("exit")).and_then(|exit| exit.trim().parse().ok())
    else {
        files::write_unsynced(&file("console"), &[ended.stdout, ended.stderr].concat())?;
        return Err(Error::new(format!(
            "the microVM stopped early: {}",
            process::tail(&file("console"), 5)
        ))
        .help(INSTALL));
    };
    Ok((exit, process::end_of(&file("output"))))
}

#[cfg(test)]
mod tests {
    use super::numbers_in;

    #[test]
    fn kernels_are_ordered_by_their_numbers() {
        assert!(numbers_in("6.12.0-3-amd64") > numbers_in("6.9.10-21-amd64"));
    }
}
