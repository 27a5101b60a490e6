//! Programs that start other programs in ways that the table cannot describe.

use crate::effect::{Effect, Evasion};
use crate::input::Dialect;
use crate::parse::plain_words;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::text::listed;
use crate::value;
use crate::value::ANYTHING;
use crate::walk::Stream;

/// The command that `words` start, if they begin with one of the wrappers that the policy lists.
pub fn unwrap_own<'a>(wrappers: &[Vec<String>], words: &'a [String]) -> Option<&'a [String]> {
    wrappers.iter().find_map(|wrapper| {
        let (head, ends_with_dashes) = match wrapper.split_last() {
            Some((last, head)) if last == "--" => (head, true),
            _ => (wrapper.as_slice(), false),
        };
        for (index, (wanted, word)) in head.iter().zip(words).enumerate() {
            let is_same_program =
                index == 0 && wanted.trim_start_matches("./") == word.trim_start_matches("./");
            if wanted != word && !is_same_program {
                return None;
            }
        }
        let rest = words.get(head.len()..)?;
        match rest.iter().position(|word| word == "--") {
            Some(dashes)
                if ends_with_dashes || rest.first().is_some_and(|word| word.starts_with('-')) =>
            {
                rest.get(dashes + 1..)
            }
            _ if ends_with_dashes => None,
            _ => Some(rest),
        }
    })
}

/// Exports leading `NAME=value` words, and returns the rest.
fn assign<'a>(call: &mut Call, words: &'a [String]) -> &'a [String] {
    let assignments: Vec<_> = words
        .iter()
        .map_while(|word| word.split_once('='))
        .collect();
    for (name, text) in &assignments {
        if !value::is_literal(name) {
            call.unknown("a variable whose name is computed");
        }
        call.walker.changes_variable(name);
        call.state.export(name, text);
    }
    words.get(assignments.len()..).unwrap_or_default()
}

/// `sudo` and `cross-env`, which take `NAME=value` words before the command.
pub fn with_assignments(call: &mut Call, arguments: &Arguments) {
    // The variables belong to the inner program, and not to this one.
    let outer = call.state.clone();
    let command = assign(call, &arguments.operands);
    call.launch(|call| call.start(command));
    call.state = outer;
}

/// Splits `text` at spaces and quotes, as the shell does. `program` is put in front while it is
/// parsed, so that the first word is not taken for an assignment or a keyword.
fn arguments_in(program: &str, text: &str) -> Vec<String> {
    match plain_words(&format!("{program} {text}")) {
        Some(words) => words.into_iter().skip(1).collect(),
        None => vec![ANYTHING.to_string()],
    }
}

pub fn env(call: &mut Call, arguments: &Arguments) {
    let mut words = Vec::new();
    for text in arguments.values("-S --split-string") {
        words.extend(arguments_in("env", text));
    }
    // The words of `-S` may hold more options, so they go through `env` again.
    if !words.is_empty() {
        words.insert(0, "env".into());
    }
    words.extend(
        arguments
            .operands
            .iter()
            .skip_while(|word| *word == "-")
            .cloned(),
    );
    for name in arguments.values("-u --unset") {
        call.walker.changes_variable(name);
    }
    let before = call.walker.effects_so_far().len();
    start_from_env(call, &words);
    // git's hooks recognise an agent by its variables, so without them they would take its commit
    // for a person's.
    let clears = arguments.has("-i --ignore-environment") || arguments.operand(0) == Some("-");
    let mut started = call.walker.effects_so_far().iter().skip(before);
    if clears && started.any(|effect| matches!(effect, Effect::Run(run) if !run.harmless)) {
        call.evades(Evasion::ClearsEnvironment);
    }
}

/// Follows what comes after the options of `env`: assignments, and then perhaps a command.
fn start_from_env(call: &mut Call, words: &[String]) {
    // The variables belong to the inner program, and not to `env`.
    let outer = call.state.clone();
    call.walker.load_arguments(&mut call.state);
    let mut command = assign(call, words);
    // In `env $(cat FILE) PROGRAM`, the computed word stands for the file's assignments.
    if let [first, rest @ ..] = command
        && !value::is_literal(first)
        && !call.walker.secrets.in_arguments.is_empty()
    {
        call.unknown("a variable whose name is computed");
        command = rest;
    }
    if command.is_empty() {
        call.walker.prints_variables(&[], &call.state);
    }
    call.start(command);
    call.state = outer;
}

/// Two programs have this name: the one from npm starts a command, and Python's has subcommands.
pub fn dotenv(call: &mut Call, arguments: &Arguments) {
    let file = arguments.value("-e -f --file").unwrap_or(".env");
    call.state.load(call.state.cwd.join(file));
    match arguments.operand(0) {
        _ if arguments.has("-p") => call.read(file),
        Some("list" | "get") => call.read(file),
        Some("set" | "unset") => call.write(file),
        first => {
            let command = arguments.operands_from(usize::from(first == Some("run")));
            let command = command.strip_prefix(&["--".to_owned()]).unwrap_or(command);
            call.launch(|call| call.start(command));
        }
    }
}

pub fn exec(call: &mut Call, arguments: &Arguments) {
    if arguments.has("-c") {
        call.evades(Evasion::ClearsEnvironment);
    }
}

pub fn flock(call: &mut Call, arguments: &Arguments) {
    if let Some(lock) = arguments
        .operand(0)
        .filter(|lock| lock.parse::<u32>().is_err() && !call.is_folder(lock))
    {
        call.write(lock);
    }
    match arguments.operands_from(1) {
        [option, source, ..] if option == "-c" || option == "--command" => call.shell(source, &[]),
        command => call.start(command),
    }
}

pub fn shell(call: &mut Call, _: &Arguments) {
    let all = call.invocation.arguments.clone();
    let mut words = all.iter().peekable();
    let mut letters = String::new();
    while let Some(option) = words.next_if(|word| word.starts_with(['-', '+'])) {
        match option.as_str() {
            "--" | "-" => break,
            "--version" | "--help" => return,
            "--rcfile" | "--init-file" => {
                words.next();
                call.unknown("a shell's start-up file");
            }
            long if long.starts_with("--") => {}
            short => {
                letters.push_str(short);
                let named = if short.contains(['o', 'O']) {
                    words.next()
                } else {
                    None
                };
                call.state.globs_hidden |= named.is_some_and(|name| name == "dotglob");
            }
        }
    }
    let operands: Vec<_> = words.cloned().collect();
    call.state.traces = letters.contains('x');
    match operands.split_first() {
        Some((source, rest)) if letters.contains('c') => {
            let dialect = match call.invocation.name() {
                "zsh" => Dialect::Zsh,
                _ => Dialect::Bash,
            };
            call.state
                .set("0", rest.first().map_or("sh", String::as_str));
            let parameters = rest.get(1..).unwrap_or_default();
            call.walker
                .child_shell(source, parameters, dialect, &call.state);
        }
        Some((file, rest)) if file == "/dev/fd/63" => {
            call.shell(&call.walker.last_process_output.content(), rest)
        }
        Some((file, _)) if !letters.contains('s') && file != "/dev/stdin" => {
            call.read(file);
            // We do not look into a script file, so running one needs a grant.
            call.invocation.needs_grant = !call.walker.launched;
            call.invocation.harmless = letters.contains('n');
        }
        _ => {
            let source = std::mem::take(&mut call.walker.input).content();
            call.shell(&source, &operands);
        }
    }
}

/// How input is cut into arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Split {
    Lines,
    Words,
}

/// The arguments that a program such as `xargs` takes from its input.
fn items(input: &Stream, split: Split) -> Vec<String> {
    let whole_lines = split == Split::Lines;
    let content = input.content();
    let is_plain = whole_lines || !content.contains(['\'', '"', '\\']);
    match input {
        Stream::Paths { found, .. } => found.to_vec(),
        Stream::Text(_) if !is_plain => arguments_in("x", &content.replace('\n', " ")),
        _ => {
            let separates =
                |c: char| c == '\n' || c == '\0' || (!whole_lines && c.is_ascii_whitespace());
            content
                .split(separates)
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect()
        }
    }
}

pub fn xargs(call: &mut Call, arguments: &Arguments) {
    let placeholder = arguments
        .value("-I -J -i --replace")
        .or(arguments.has("-i --replace").then_some("{}"));
    let has_other_source = arguments.has("-a --arg-file")
        || arguments
            .value("-d --delimiter")
            .is_some_and(|text| text != "\\n" && text != "\n");
    let input = if has_other_source {
        Stream::Unknown
    } else {
        call.walker.input.clone()
    };
    let split = if placeholder.is_some() || arguments.has("-0 -d --null --delimiter") {
        Split::Lines
    } else {
        Split::Words
    };
    let items = items(&input, split);
    let command = arguments.operands.as_slice();
    if command.is_empty() {
        return call.walker.prints_input();
    }
    call.walker.secrets.in_arguments = std::mem::take(&mut call.walker.secrets.in_input);
    call.walker.input = Stream::Unknown;
    if let Some(placeholder) = placeholder {
        for item in items {
            let words = command.iter().map(|word| word.replace(placeholder, &item));
            call.start(&words.collect::<Vec<_>>());
        }
    } else if arguments.value("-n -L --max-args") == Some("1") && !items.is_empty() {
        for item in items {
            call.start(&[command, &[item]].concat());
        }
    } else {
        call.start(&[command, &items].concat());
    }
    call.walker.output = Stream::Unknown;
}

pub fn parallel(call: &mut Call, arguments: &Arguments) {
    const MAX_JOBS: usize = 100;
    let mut sections = arguments.operands.split(|word| word == ":::");
    let command = sections.next().unwrap_or_default().join(" ");
    let mut sources: Vec<_> = sections.map(<[String]>::to_vec).collect();
    if sources.is_empty() {
        sources.push(items(&call.walker.input, Split::Lines));
    }
    let mut script = command.replace("{}", "\"$@\"");
    for number in 1..=sources.len().min(9) {
        script = script.replace(&format!("{{{number}}}"), &format!("\"${number}\""));
    }
    if script == command {
        script.push_str(" \"$@\"");
    }
    // Each job takes one item from each source. Past the limit, a source stands for any of its
    // items.
    let mut jobs = vec![Vec::new()];
    for mut source in sources {
        if jobs.len() > 1 && jobs.len() * source.len() > MAX_JOBS {
            source = vec![value::ANYTHING.to_string()];
        }
        let longer = |job: &Vec<String>| {
            source
                .iter()
                .map(|item| [job.as_slice(), std::slice::from_ref(item)].concat())
                .collect::<Vec<_>>()
        };
        jobs = jobs.iter().flat_map(longer).collect();
    }
    for job in jobs.iter() {
        call.shell(&script, job);
    }
}

/// `pwsh -Command …`. Any other use runs a script, which is not looked into.
pub fn powershell(call: &mut Call, _: &Arguments) {
    let words = call.invocation.arguments.clone();
    let is_command = |word: &String| word.len() > 1 && "-command".starts_with(&word.to_lowercase());
    let Some(code) = words
        .iter()
        .position(is_command)
        .and_then(|at| words.get(at + 1..))
    else {
        call.invocation.needs_grant = !call.walker.launched;
        call.invocation.harmless = false;
        return;
    };
    match crate::powershell::as_bash(&code.join(" ")) {
        Ok(source) => call.shell(&source, &[]),
        Err(_) => call.unknown("PowerShell code that is not understood"),
    }
}

/// `cmd /c`. Its commands that touch files have the same names as PowerShell's aliases, so it is
/// read as PowerShell.
pub fn cmd(call: &mut Call, _: &Arguments) {
    let words = call.invocation.arguments.clone();
    let mut code = words
        .iter()
        .skip_while(|word| !word.trim_start_matches('/').eq_ignore_ascii_case("c"))
        .skip(1)
        .peekable();
    if code.peek().is_none() {
        return;
    }
    let code =
        code.flat_map(|word| word.split(' '))
            .map(|word| match word.to_lowercase().as_str() {
                "/s" => "-Recurse",
                "/q" | "/f" | "/y" => "",
                "&" => ";",
                _ => word,
            });
    if let Ok(source) = crate::powershell::as_bash(&code.collect::<Vec<_>>().join(" ")) {
        call.launch(|call| call.shell(&source, &[]));
    }
}

/// A launcher whose own words end at `--`, `-c` or `--command`.
pub fn after_separator(call: &mut Call, _: &Arguments) {
    let words = call.invocation.arguments.clone();
    let command = words
        .iter()
        .position(|word| listed("-- -c --command --run", word))
        .and_then(|at| words.get(at + 1..));
    match command {
        Some([source]) if source.contains(' ') => call.launch(|call| call.probable_shell(source)),
        Some(command) => call.launch(|call| call.start(command)),
        None => {}
    }
}

/// BSD's `script FILE COMMAND…` starts the command too.
pub fn script(call: &mut Call, arguments: &Arguments) {
    if let Some(file) = arguments.operand(0) {
        call.write(file);
    }
    call.launch(|call| call.start(arguments.operands_from(1)));
}
