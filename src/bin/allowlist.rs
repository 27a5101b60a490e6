//! Hands over to the `checkrein` beside it, so that their shared code is compiled and stored once.

use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let status = std::env::current_exe()
        .and_then(std::fs::canonicalize)
        .and_then(|own| {
            let program = own.with_file_name(format!("checkrein{}", std::env::consts::EXE_SUFFIX));
            Command::new(program)
                .arg("allowlist")
                .args(std::env::args_os().skip(1))
                .status()
        });
    match status {
        Ok(status) => ExitCode::from(
            status
                .code()
                .and_then(|code| u8::try_from(code).ok())
                .unwrap_or(2),
        ),
        Err(cause) => {
            eprintln!(
                "error: cannot start the `checkrein` that belongs beside `allowlist`: {cause}"
            );
            ExitCode::from(2)
        }
    }
}
