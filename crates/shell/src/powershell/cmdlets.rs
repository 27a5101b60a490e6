//! Rewrites the cmdlets that touch files, and their aliases, as the POSIX commands that do the
//! same.

use crate::powershell::{Input, Token, unknown};
use crate::text::{listed, split_optional};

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
            let (name, joined) = split_optional(rest, ':');
            let name = name.to_lowercase();
            let starts = |names: &str| names.split(' ').any(|full| full.starts_with(&name));
            let takes_value = starts(valued) || name == "path" || !starts(SWITCHES);
            let value = match joined {
                None if takes_value => tokens.next().map(|token| token.bash.as_str()),
                joined => joined,
            };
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

    /// Works like [`Self::take`], for a folder that is the current one unless it is given.
    fn take_folder(&mut self, names: &str) -> String {
        self.take(names).unwrap_or_else(|| ".".into())
    }
}

pub fn as_bash(program: &Token, arguments: &[Token], input: Input) -> String {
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
    if listed(FILTERS, &name) {
        return if input == Input::Pipe { "head" } else { ":" }.into();
    }
    let valued = if listed("new-item ni", &name) {
        "name"
    } else {
        ""
    };
    let mut parameters = Parameters::of(arguments, valued);
    if listed(QUESTIONS, &name) {
        return format!("echo {}", Vec::from(parameters.positional).join(" "));
    }
    if parameters.is_on("whatif") {
        return ":".into();
    }
    translated(&name, &mut parameters, input).unwrap_or_else(native)
}

/// The bash for a cmdlet that acts, or `None` if `name` is no such cmdlet. Parameters without a
/// name are taken in the order in which the cmdlet takes them.
fn translated(name: &str, parameters: &mut Parameters, input: Input) -> Option<String> {
    if listed("select-string sls", name) {
        let pattern = parameters.take("pattern").unwrap_or_else(unknown);
        let path = parameters.take(PATHS).unwrap_or_default();
        return Some(format!("grep -e {pattern} -- {path}"));
    }
    let path = parameters.take(PATHS);
    let path = path.as_deref();
    file_cmdlet(name, path, parameters, input).or_else(|| other_cmdlet(name, path, parameters))
}

fn file_cmdlet(
    name: &str,
    path: Option<&str>,
    parameters: &mut Parameters,
    input: Input,
) -> Option<String> {
    let run = |command: &str, after: &str| on_files(command, path, after, input);
    Some(match name {
        "get-content" | "gc" | "cat" | "type" | "import-csv" | "ipcsv" | "format-hex" | "fhx" => {
            run("cat", "")
        }
        "get-childitem" | "gci" | "ls" | "dir" | "get-item" | "gi" => {
            list(path.unwrap_or("."), parameters)
        }
        "remove-item" | "ri" | "rm" | "del" | "erase" | "rd" | "rmdir" => {
            let recurses = parameters.is_on("recurse");
            run(if recurses { "rm -rf" } else { "rm -f" }, "")
        }
        "copy-item" | "cpi" | "cp" | "copy" => run("cp -r", &parameters.take_folder("destination")),
        "move-item" | "mi" | "mv" | "move" => run("mv", &parameters.take_folder("destination")),
        "rename-item" | "rni" | "ren" => {
            let old = or_unknown(path);
            let new = parameters.take("newname").unwrap_or_else(unknown);
            run("mv", &format!("\"$(dirname -- {old})\"/{new}"))
        }
        "set-content" | "clear-content" | "clc" | "out-file" | "tee-object" | "tee"
        | "export-csv" | "epcsv" | "add-content" | "ac" => {
            let appends = listed("add-content ac", name) || parameters.is_on("append");
            let option = if appends { "-a " } else { "" };
            format!("tee {option}-- {} >/dev/null", or_unknown(path))
        }
        "new-item" | "ni" | "mkdir" | "md" => new_item(name, path, parameters),
        "expand-archive" => {
            let folder = parameters.take_folder("destinationpath");
            format!("unzip -o {} -d {folder}", or_unknown(path))
        }
        _ => return None,
    })
}

/// The cmdlets that change the current folder, join paths, run code or download. `first` is the
/// path, or else the first parameter without a name.
fn other_cmdlet(name: &str, first: Option<&str>, parameters: &mut Parameters) -> Option<String> {
    Some(match name {
        "set-location" | "sl" | "cd" | "chdir" => format!("cd {}", first.unwrap_or_default()),
        "push-location" | "pushd" => format!("pushd {}", first.unwrap_or_default()),
        "pop-location" | "popd" => "popd".into(),
        "join-path" => {
            let child = parameters.take("childpath").unwrap_or_default();
            format!("echo {}/{child}", or_unknown(first))
        }
        "invoke-expression" | "iex" => {
            let code = parameters.get("command");
            format!("pwsh -Command {}", or_unknown(code.as_deref().or(first)))
        }
        "start-process" | "saps" | "start" => {
            let arguments = parameters.take("argumentlist args").unwrap_or_default();
            format!("eval {} {arguments}", or_unknown(first))
        }
        "invoke-webrequest" | "iwr" | "invoke-restmethod" | "irm" => {
            match parameters.get("outfile") {
                Some(file) => format!("curl -o {file}"),
                None => "curl".into(),
            }
        }
        _ => return None,
    })
}

fn or_unknown(word: Option<&str>) -> String {
    word.map_or_else(unknown, str::to_owned)
}

/// The name in a path on the drive `Env:`, where PowerShell shows variables as if they were files.
fn variable_in(path: &str) -> Option<&str> {
    let (drive, name) = path.split_once(':')?;
    drive
        .eq_ignore_ascii_case("env")
        .then(|| name.trim_start_matches('/'))
}

/// `command`, run on `path` with `after` as its last word. With no path, a cmdlet takes the files
/// that come down the pipe.
fn on_files(command: &str, path: Option<&str>, after: &str, input: Input) -> String {
    match path.and_then(variable_in) {
        Some(variable) if command.starts_with("rm") => format!("unset {variable}"),
        Some(_) => "printenv".into(),
        None if path.is_none() && input == Input::Pipe => {
            format!("xargs -I{{}} {command} -- {{}} {after}")
        }
        None => format!("{command} -- {} {after}", or_unknown(path)),
    }
}

fn list(folder: &str, parameters: &mut Parameters) -> String {
    if variable_in(folder).is_some() {
        return "printenv".into();
    }
    let mut command = format!("find {folder}");
    if !parameters.is_on("recurse") {
        command.push_str(" -maxdepth 1");
    }
    if let Some(filter) = parameters.take("filter include") {
        command.push_str(&format!(" -name '{}'", filter.replace('\'', "")));
    }
    command
}

fn new_item(cmdlet: &str, path: Option<&str>, parameters: &Parameters) -> String {
    let name = parameters.get("name");
    let place = Vec::from_iter(path.into_iter().chain(name.as_deref())).join("/");
    let kind = parameters
        .get("itemtype type")
        .unwrap_or_default()
        .to_lowercase();
    if listed("mkdir md", cmdlet) || kind.contains("dir") {
        format!("mkdir -p -- {place}")
    } else if let Some(target) = parameters.get("target value")
        && (kind.contains("link") || kind.contains("junction"))
    {
        format!("ln -s -- {target} {place}")
    } else {
        format!("tee -- {place} </dev/null")
    }
}
