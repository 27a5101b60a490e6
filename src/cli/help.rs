//! Lists the commands by the job that they do.

use clap::Command;

use crate::cli::colour;

const GROUPS: [(&str, &str); 6] = [
    ("Set up", "init doctor sync uninstall"),
    ("Rules", "check waive test-command replay log report"),
    ("Recover", "undo accept restore"),
    (
        "Tickets",
        "start status share approve decide verify review run pr trace clear",
    ),
    ("Knowledge", "recall harvest memory scaffold"),
    ("Editors and shells", "schema completions"),
];

pub fn grouped(command: Command) -> Command {
    let mut listing = String::new();
    for (title, names) in GROUPS {
        listing += &format!("{}\n", colour::heading(&format!("{title}:")));
        for name in names.split(' ') {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            listing += &format!(
                "  {name:<14}{}\n",
                about.map(ToString::to_string).unwrap_or_default()
            );
        }
        listing.push('\n');
    }
    let options = colour::heading("Options:");
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{options}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn each_command_is_in_one_group() {
        let command = crate::cli::Checkrein::command();
        let mut shown: Vec<_> = command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name())
            .collect();
        let mut grouped: Vec<_> = super::GROUPS
            .iter()
            .flat_map(|(_, names)| names.split(' '))
            .collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(shown, grouped);
    }
}
