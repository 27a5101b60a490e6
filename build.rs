//! Links release builds statically on Linux with glibc, which takes a quarter off the hook's run
//! time.
//!
//! `-C target-feature=+crt-static` would do the same, but it needs `--target`, and `cargo install`
//! takes neither from a package. So the linker is handed stand-ins that lead to the static
//! libraries.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=CHECKREIN_DYNAMIC");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let is_native_glibc =
        variable("TARGET") == variable("HOST") && variable("TARGET").ends_with("-linux-gnu");
    let is_wanted = variable("PROFILE") == "release" && variable("CHECKREIN_DYNAMIC").is_empty();
    let is_static_already = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_native_glibc || !is_wanted || is_static_already {
        return;
    }
    // Some distributions ship the static C library as a package of its own.
    let Some([c, math, unwinder, gcc]) = static_libraries() else {
        return;
    };
    let folder = Path::new(&variable("OUT_DIR")).to_owned();
    let group = format!("GROUP(\"{c}\" \"{unwinder}\" \"{gcc}\")");
    let stand_ins = [
        ("libc.so", group.clone()),
        ("libgcc_s.so", group),
        ("libm.so", format!("INPUT(\"{math}\")")),
    ];
    if stand_ins
        .iter()
        .all(|(name, script)| fs::write(folder.join(name), script).is_ok())
    {
        for argument in [&format!("-L{}", folder.display()), "-static", "-no-pie"] {
            println!("cargo::rustc-link-arg-bin=checkrein-hook={argument}");
        }
    }
}

fn static_libraries() -> Option<[String; 4]> {
    let find = |name: &str| {
        let output = Command::new("cc")
            .arg(format!("-print-file-name={name}"))
            .output()
            .ok()?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
            .filter(|path| Path::new(path).is_absolute())
    };
    Some([
        find("libc.a")?,
        find("libm.a")?,
        find("libgcc_eh.a")?,
        find("libgcc.a")?,
    ])
}
