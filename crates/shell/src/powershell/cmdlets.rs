//! Rewrites the cmdlets that touch files, and their aliases, as the POSIX commands that do the
//! same.

use crate::powershell::{Token, unknown};
use crate::text::listed;

/// Cmdlets that only filter, reshape or show their input.
const FILTERS: &str = "\
    select-object select where-object where ? foreach-object foreach % sort-object sort \
    measure-object measure group-object group format-table ft format-list fl format-wide fw \
    out-string out-host oh out-null convertto-json convertfrom-json convertfrom-csv convertto-csv \
    get-member gm get-unique gu compare-object compare";
/// Cmdlets that print something and change nothing.
const QUESTIONS: &str = "\
    write-output write echo write-host write-error write-warning write-verbose test-path \
    resolve-path rvpa split-path get-date get-command gcm get-location gl pwd get-process gps \
    get-filehash start-sleep sleep get-help clear-host cls";
/// The parameters that take no value. PowerShell accepts any unambiguous prefix of a name.
const SWITCHES: &str = "\
    recurse force raw append nonewline noclobber passthru whatif confirm file directory hidden \
    name wait simplematch casesensitive quiet list notmatch allmatches usebasicparsing verbose \
    container";
const PATHS: &str = "path literalpath filepath lp pspath";

struct Parameters<'a> {
    named: Vec<(String, String)>,
    positional: std::collections::VecDeque<&'a str>,
}

impl<'a> Parameters<'a> {
    /// `valued` are the names that take a value in this cmdlet, though they are switches in others.
    fn of(arguments: &'a [Token], valued: &str) -> Self {
        let mut parameters = Self {
            named: Vec::new(),
            positional: Default::default(),
        };
        let mut tokens = arguments.iter();
        while let Some(token) = tokens.next() {
            let Some(rest) = token
                .bash
                .strip_prefix('-')
                .filter(|rest| rest.starts_with(char::is_alphabetic))
            else {
                parameters.positional.push_back(&token.bash);
                continue;
            };
            let (name, joined) = rest
                .split_once(':')
                .map_or((rest, None), |(name, value)| (name, Some(value)));
            let name = name.to_lowercase();
            let starts = |names: &str| names.split(' ').any(|full| full.starts_with(&name));
            let takes_value = starts(valued) || name == "path" || !starts(SWITCHES);
            let value = joined.or_else(|| {
                if takes_value {
                    tokens.next().map(|token| token.bash.as_str())
                } else {
                    None
                }
            });
            parameters
                .named
                .push((name, value.unwrap_or_default().to_owned()));
        }
        parameters
    }

    fn get(&self, names: &str) -> Option<String> {
        self.named
            .iter()
            .find(|(name, _)| names.split(' ').any(|full| full.starts_with(name)))
            .map(|(_, value)| value.clone())
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != "false")
    }

    /// The parameter of one of these names, or else the next one that has no name.
    fn take(&mut self, names: &str) -> Option<String> {
        self.get(names)
            .or_else(|| self.positional.pop_front().map(str::to_owned))
    }
}

pub fn as_bash(program: &Token, arguments: &[Token], is_piped: bool) -> String {
    let name = program.bare.as_deref().unwrap_or_default().to_lowercase();
    let native = || {
        [program]
            .into_iter()
            .chain(arguments)
            .map(|token| token.bash.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    // On Linux and macOS these names start the POSIX programs. Options such as `-rf` show that
    // those are meant.
    let has_posix_options = arguments.iter().any(|token| {
        token.bash.starts_with("--") || listed("-rf -fr -f -n -p -la -al -a", &token.bash)
    });
    if has_posix_options && listed("cat ls rm cp mv mkdir rmdir tee sort", &name) {
        return native();
    }
    let mut parameters = Parameters::of(
        arguments,
        if listed("new-item ni", &name) {
            "name"
        } else {
            ""
        },
    );
    if listed(FILTERS, &name) {
        return if is_piped { "head".into() } else { ":".into() };
    }
    if listed(QUESTIONS, &name) {
        return format!("echo {}", Vec::from(parameters.positional).join(" "));
    }
    if parameters.is_on("whatif") {
        return ":".into();
    }
    translated(&name, &mut parameters, is_piped).unwrap_or_else(native)
}

fn translated(name: &str, parameters: &mut Parameters, is_piped: bool) -> Option<String> {
    let is = |names: &str| listed(names, name);
    let pattern = is("select-string sls").then(|| parameters.take("pattern"));
    let path = parameters.take(PATHS);
    // With no path, a cmdlet takes the files that come down the pipe.
    let on_files = |command: &str, after: &str| match &path {
        Some(path) if path.to_lowercase().starts_with("env:") => {
            if command.starts_with("rm") {
                format!(
                    "unset {}",
                    path.get(4..).unwrap_or_default().trim_start_matches('/')
                )
            } else {
                "printenv".into()
            }
        }
        Some(path) => format!("{command} -- {path} {after}"),
        None if is_piped => format!("xargs -I{{}} {command} -- {{}} {after}"),
        None => format!("{command} -- {} {after}", unknown()),
    };
    let target = || path.clone().unwrap_or_else(unknown);
    Some(
        if is("get-content gc cat type import-csv ipcsv format-hex fhx") {
            on_files("cat", "")
        } else if is("get-childitem gci ls dir get-item gi") {
            let filter = parameters
                .take("filter include")
                .map(|filter| format!(" -name '{}'", filter.replace('\'', "")));
            let depth = if parameters.is_on("recurse") {
                ""
            } else {
                " -maxdepth 1"
            };
            if target().to_lowercase().starts_with("env:") {
                "printenv".into()
            } else {
                format!(
                    "find {}{depth}{}",
                    path.unwrap_or(".".into()),
                    filter.unwrap_or_default()
                )
            }
        } else if let Some(pattern) = pattern {
            format!(
                "grep -e {} -- {}",
                pattern.unwrap_or_else(unknown),
                path.unwrap_or_default()
            )
        } else if is("remove-item ri rm del erase rd rmdir") {
            on_files(
                if parameters.is_on("recurse") {
                    "rm -rf"
                } else {
                    "rm -f"
                },
                "",
            )
        } else if is("copy-item cpi cp copy") {
            on_files(
                "cp -r",
                &parameters.take("destination").unwrap_or(".".into()),
            )
        } else if is("move-item mi mv move") {
            on_files("mv", &parameters.take("destination").unwrap_or(".".into()))
        } else if is("rename-item rni ren") {
            on_files(
                "mv",
                &format!(
                    "\"$(dirname -- {})\"/{}",
                    target(),
                    parameters.take("newname").unwrap_or_else(unknown)
                ),
            )
        } else if is(
            "set-content clear-content clc out-file tee-object tee export-csv epcsv add-content ac",
        ) {
            let appends = is("add-content ac") || parameters.is_on("append");
            format!(
                "tee {}-- {} >/dev/null",
                if appends { "-a " } else { "" },
                target()
            )
        } else if is("new-item ni mkdir md") {
            let place = [path, parameters.get("name")]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("/");
            let kind = parameters
                .get("itemtype type")
                .unwrap_or_default()
                .to_lowercase();
            match parameters.get("target value") {
                _ if is("mkdir md") || kind.contains("dir") => format!("mkdir -p -- {place}"),
                Some(target) if kind.contains("link") || kind.contains("junction") => {
                    format!("ln -s -- {target} {place}")
                }
                _ => format!("tee -- {place} </dev/null"),
            }
        } else if is("set-location sl cd chdir push-location pushd") {
            format!(
                "{} {}",
                if name.starts_with("push") {
                    "pushd"
                } else {
                    "cd"
                },
                path.unwrap_or_default()
            )
        } else if is("pop-location popd") {
            "popd".into()
        } else if is("join-path") {
            format!(
                "echo {}/{}",
                target(),
                parameters.take("childpath").unwrap_or_default()
            )
        } else if is("invoke-expression iex") {
            format!(
                "pwsh -Command {}",
                parameters.get("command").unwrap_or_else(target)
            )
        } else if is("start-process saps start") {
            format!(
                "eval {} {}",
                target(),
                parameters.take("argumentlist args").unwrap_or_default()
            )
        } else if is("invoke-webrequest iwr invoke-restmethod irm") {
            format!(
                "curl{}",
                parameters
                    .get("outfile")
                    .map(|file| format!(" -o {file}"))
                    .unwrap_or_default()
            )
        } else if is("expand-archive") {
            format!(
                "unzip -o {} -d {}",
                target(),
                parameters.take("destinationpath").unwrap_or(".".into())
            )
        } else {
            return None;
        },
    )
}
