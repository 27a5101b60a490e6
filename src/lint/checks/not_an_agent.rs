use checkrein_core::diagnostic::{Place, Severity};
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_shell::text::base_name;

use crate::client;
use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "not-an-agent",
    summary: "A file among the agents is not loaded as one.",
    why: "The client skips a file with no header, or with no `name` or `description` in it, and \
        says nothing.",
    remedy: "Start the file with a header between two `---` lines, or move it out of the folder.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for file in subject.input.files.iter().filter(|file| {
        !["README.md", "AGENTS.md"]
            .into_iter()
            .chain(client::DEFAULT.facts().bridge)
            .any(|page| page == base_name(&file.path))
    }) {
        let problem = match file
            .text
            .as_deref()
            .map(|text| (text, Frontmatter::parse(text)))
        {
            Err(reason) => reason.clone(),
            Ok((text, None)) if text.contains('\0') => "it is not UTF-8 text".into(),
            Ok((_, None)) => "it does not start with a header between two `---` lines".into(),
            Ok((_, Some(header))) => match ["name", "description"]
                .iter()
                .find(|key| header.text(key).is_none() && file.plugin.is_none())
            {
                Some(key) => format!("its header has no `{key}`"),
                None => continue,
            },
        };
        let help =
            "give it a header with `name`, `description` and `tools`, or move it out of the folder";
        sink.add(
            Severity::Warning,
            Place::within(&file.path, "", &(0..0)),
            format!("this file is not loaded as an agent: {problem}"),
            help,
        );
    }
}
