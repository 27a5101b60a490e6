//! How programs with subcommands spell the same thing in several ways, so that one entry of the
//! policy covers them all.

use crate::text::{self, listed};

/// Options that may stand before the subcommand and take a value.
#[rustfmt::skip]
const GLOBAL_OPTIONS: &[(&str, &str)] = &[
    ("git", "-C -c --git-dir --work-tree --namespace --config-env --attr-source"),
    ("npm", "-w -C --workspace --prefix --registry --loglevel --userconfig --cache"),
    ("pnpm", "-C -F --dir --filter --filter-prod --reporter --loglevel"),
    ("yarn bun", "--cwd --filter"),
    ("cargo", "-C -Z --color --config"),
    ("go", "-C"),
    ("uv poetry", "-C -P --directory --project --python"),
    ("docker podman", "-H -c -l --host --context --config --log-level"),
    ("kubectl helm", "-n --namespace --context --kube-context --kubeconfig --cluster --user"),
    ("gh", "-R --repo"),
    ("jj", "-R --repository --at-op --at-operation --color --config --config-file"),
    ("aws", "--profile --region --output --endpoint-url"),
    ("make", "-C -f --directory --file"),
    ("terraform tofu pip bundle checkrein allowlist ruff biome deno lefthook pre-commit prek", ""),
];

/// Subcommands that mean the same as the first of their list.
#[rustfmt::skip]
const SUBCOMMAND_SYNONYMS: &[(&str, &[&str])] = &[
    (
        "npm",
        &["install i in add", "test t tst", "uninstall remove rm r un", "run run-script", "exec x",
          "update up upgrade"],
    ),
    (
        "pnpm yarn bun",
        &["install i", "test t", "remove rm uninstall un", "run run-script", "update up upgrade"],
    ),
    ("cargo", &["build b", "check c", "test t", "run r", "doc d", "remove rm"]),
];

/// Flags that mean the same as the first of their list, by program or `program:subcommand`.
#[rustfmt::skip]
const FLAG_SYNONYMS: &[(&str, &[&str])] = &[
    ("git:push", &["--force -f", "--delete -d", "--set-upstream -u", "--dry-run -n"]),
    (
        "git:clean git:add git:rm git:mv git:checkout git:switch git:tag git:branch git:fetch \
         git:worktree",
        &["--force -f", "--delete -d"],
    ),
    ("git:commit", &["--all -a", "--no-verify -n", "--message -m"]),
    ("git:rebase", &["--interactive -i"]),
    ("rm cp mv chmod chown", &["--recursive -r -R", "--force -f"]),
    ("sed", &["--in-place -i"]),
    ("npm pnpm yarn bun", &["--global -g", "--save-dev -D --dev", "--force -f"]),
    ("docker podman", &["--force -f", "--all -a"]),
    ("curl", &["--request -X", "--insecure -k", "--data -d"]),
];

/// Whether the program's first operand is a subcommand and so safe to show in a log.
pub fn has_subcommands(program: &str) -> bool {
    GLOBAL_OPTIONS
        .iter()
        .any(|(programs, _)| listed(programs, program))
}

/// The arguments from the subcommand on.
pub fn after_global_options<'a>(program: &str, mut arguments: &'a [String]) -> &'a [String] {
    let Some((_, valued)) = GLOBAL_OPTIONS
        .iter()
        .find(|(programs, _)| listed(programs, program))
    else {
        return arguments;
    };
    while let [option, rest @ ..] = arguments {
        if !option.starts_with(['-', '+']) || option == "--" {
            break;
        }
        arguments = if listed(valued, option) {
            rest.get(1..).unwrap_or_default()
        } else {
            rest
        };
    }
    arguments
}

/// Whether the start of a word counts as that word, as `--forc` does for `--force`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Abbreviations {
    Accepted,
    Refused,
}

/// The first synonym of `word` in the rows for `owners`, or `word` itself if it has none.
fn usual<'a>(
    table: &[(&str, &[&'a str])],
    owners: &[&str],
    word: &'a str,
    abbreviations: Abbreviations,
) -> &'a str {
    let lists = || {
        table
            .iter()
            .filter(|(names, _)| owners.iter().any(|owner| listed(names, owner)))
            .flat_map(|(_, lists)| *lists)
    };
    let mut found = lists().find(|list| listed(list, word));
    if found.is_none() && abbreviations == Abbreviations::Accepted && word.len() > 3 {
        found = lists().find(|list| list.starts_with(word));
    }
    found
        .and_then(|list| list.split(' ').next())
        .unwrap_or(word)
}

/// The arguments from the subcommand on, with the subcommand in its usual spelling.
pub fn usual_words<'a>(program: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let mut words: Vec<_> = after_global_options(program, arguments)
        .iter()
        .map(String::as_str)
        .collect();
    if program == "yarn" && words.first() == Some(&"workspace") && words.len() > 2 {
        words.drain(..2);
    }
    if let Some(first) = words.first_mut() {
        *first = usual(
            SUBCOMMAND_SYNONYMS,
            &[program],
            first,
            Abbreviations::Refused,
        );
    }
    // `pnpm lint` is `pnpm run lint`, and `npm test` is `npm run test`.
    let is_script = |name: &str| {
        name == "test"
            || name == "start"
            || (program != "npm" && !listed("add install remove publish exec dlx update", name))
    };
    if listed("npm pnpm yarn", program)
        && words
            .first()
            .is_some_and(|first| *first != "run" && is_script(first))
    {
        words.insert(0, "run");
    }
    // `pnpm install left-pad` is `pnpm add left-pad`.
    if program == "pnpm"
        && words.first() == Some(&"install")
        && words.iter().skip(1).any(|word| !word.starts_with('-'))
    {
        words.splice(..1, ["add"]);
    }
    words
}

/// The flags among `arguments`, each bundle split and each flag in its usual spelling.
pub fn usual_flags(program: &str, arguments: &[String]) -> Vec<String> {
    let subcommand = after_global_options(program, arguments)
        .first()
        .map_or("", String::as_str);
    let owners = [program, &format!("{program}:{subcommand}")];
    let is_git = |wanted: &str| program == "git" && subcommand == wanted;
    // An unknown program may spell a long option with one dash, so its words are not split.
    let has_bundles = program == "git"
        || FLAG_SYNONYMS
            .iter()
            .any(|(names, _)| owners.iter().any(|owner| listed(names, owner)));
    let takes_value = |letter: char| is_git("commit") && "mFCc".contains(letter);
    let mut flags = Vec::new();
    let mut words = arguments.iter().take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some(letters) if has_bundles && !letters.starts_with('-') => {
                let mut rest = letters.chars();
                while let Some(letter) = rest.next() {
                    flags.push(format!("-{letter}"));
                    if takes_value(letter) {
                        // The value is the rest of this word, or else the next word.
                        if rest.next().is_none() {
                            words.next();
                        }
                        break;
                    }
                }
            }
            Some(_) => {
                flags.push(word.clone());
                if let Some((name, _)) = word.split_once('=') {
                    flags.push(name.to_owned());
                }
            }
            None if is_git("push") && word.starts_with('+') => flags.push("--force".into()),
            None if is_git("push") && word.starts_with(':') => flags.push("--delete".into()),
            None => {}
        }
    }
    if is_git("branch") && flags.iter().any(|flag| flag == "-D") {
        flags.retain(|flag| flag != "-D");
        flags.extend(["--delete".into(), "--force".into()]);
    }
    flags
        .iter()
        .map(|flag| usual(FLAG_SYNONYMS, &owners, flag, Abbreviations::Accepted).to_owned())
        .collect()
}

/// The name under which a program is described: `python3.12` is `python`, and `gsed` is `sed`.
pub fn plain_name(program: &str) -> &str {
    const GNU_TOOLS: &str =
        "sed awk tar find xargs timeout cp mv rm ln sort head tail cat grep diff cut uniq tee";
    let name = text::base_name(program);
    let name = [".exe", ".cmd", ".bat", ".ps1"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(name);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed("python pip perl ruby php lua", unversioned) {
        return unversioned;
    }
    match name.strip_prefix('g') {
        Some(tool) if listed(GNU_TOOLS, tool) => tool,
        _ => name,
    }
}
