//! `checkrein test-command`: prints the command that runs one test file.

use std::path::{Path, PathBuf};

use checkrein_core::policy;
use checkrein_core::rules::test_command;
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::resolve;

use crate::cli::{Exit, Format, here, policy_of, print_as};
use crate::client;
use crate::sys::disk::{Disk, project_at};
use crate::sys::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    /// A test file
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let file = resolve(&Disk, &here()?.join(&args.file));
    // Detection needs neither git nor a policy.
    let tree = project_at(&file).unwrap_or_else(|| WorkTree::plain(Path::new("/")));
    let policy = policy_of(&tree)?.map_or_else(client::blank_policy, Ok)?;
    let path = tree.relative(&file).unwrap_or_default();
    let command =
        test_command::test_command(&Disk, &policy, &tree.root, &path).ok_or_else(|| {
            if file.exists() {
                Error::new(format!(
                    "no test runner is known for {}",
                    args.file.display()
                ))
                .help(format!(
                    "if it holds tests, name its command under [[tests]] in {}",
                    policy::PATH
                ))
            } else {
                Error::new(format!("there is no {}", args.file.display()))
            }
        })?;
    print_as(
        args.format,
        &serde_json::json!({"file": path, "command": command}),
        || format!("{command}\n"),
    )?;
    Ok(Exit::Clean)
}
