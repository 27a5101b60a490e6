use super::{Exit, Format, here, policy_of, print_as};
use crate::{
    disk::{RealDisk, resolve},
    error::{Error, Result},
    lint::gather::project_at,
    policy::{self, Policy},
    project::WorkTree,
    remind,
};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A test file
    file: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let file = resolve(&RealDisk, &here()?.join(&args.file));
    // Detection needs neither git nor a policy.
    let tree = project_at(&file).unwrap_or_else(|| WorkTree::plain(Path::new("/")));
    let policy = policy_of(&tree)?.map_or_else(|| Policy::parse("version = 1"), Ok)?;
    let path = tree.relative(&file).unwrap_or_default();
    let command =
        remind::test_command(&RealDisk, &policy, &tree.root, &path).ok_or_else(|| match file.exists() {
            true => Error::new(format!("no test runner is known for {}", args.file.display()))
                .help(format!("if it holds tests, name its command under [[tests]] in {}", policy::PATH)),
            false => Error::new(format!("there is no {}", args.file.display())),
        })?;
    print_as(args.format, &serde_json::json!({"file": path, "command": command}), || format!("{command}\n"))?;
    Ok(Exit::Clean)
}
