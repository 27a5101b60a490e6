//! Code given to an interpreter on the command line or in a heredoc.
//!
//! This finds only what is plain: a file function called on a literal path, or on a variable that
//! was set to one. Whatever else the code does is caught afterwards, by the watch on protected
//! files.

use std::collections::HashMap;

use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::programs::tokens::{Syntax, Token, tokens};
use crate::text::listed;
use crate::value::SOME_NAME;
use crate::walk::Stream;

const WRITES_FIRST: &str = "writeFile writeFileSync appendFile appendFileSync createWriteStream \
                            truncate truncateSync chmod chmodSync outputFile outputFileSync \
                            writeTextFile writeTextFileSync file_put_contents writeLines to_csv";
const REPLACE_CONTENT: &str =
    "writeFile writeFileSync write_text write_bytes truncate truncateSync";
const REMOVES_FIRST: &str =
    "unlink unlinkSync rm rmSync rmdir rmdirSync rmtree rm_rf rm_r rm_f removeSync";
const READS_FIRST: &str = "readFile readFileSync createReadStream readTextFile readTextFileSync \
                           file_get_contents readLines dotenv_values";
const COPIES: &str = "copy copy2 copyfile copyFile copyFileSync copytree cp cpSync";
const MOVES: &str = "rename renameSync move mv";
const RUNS: &str = "system popen execSync spawnSync execFileSync shell_exec check_call \
                    check_output getoutput Popen";
const NAMES_ENVIRONMENT: [&str; 6] = [
    "process.env",
    "os.environ",
    "getenv",
    "ENV[",
    "$ENV",
    "%ENV",
];
/// Names too common to mean a file unless one of these modules is in front.
const FILE_MODULES: &str = "os shutil File FileUtils IO Bun Deno fs subprocess child_process";

pub fn interpreter(call: &mut Call, arguments: &Arguments) {
    if arguments.value("-m") == Some("json.tool") {
        if let Some(input) = arguments.operand(0) {
            call.read(input);
        }
        if let Some(output) = arguments
            .operand(1)
            .filter(|output| !output.starts_with('-'))
        {
            call.write(output);
        }
    }
    let code_options = match call.invocation.name() {
        "python" | "pypy" => "-c",
        "php" => "-r",
        _ => "-e -E -p -pe --eval --print",
    };
    let mut code: Vec<_> = arguments.values(code_options).map(str::to_owned).collect();
    if code.is_empty()
        && matches!(arguments.operand(0), None | Some("-" | "/dev/stdin"))
        && let Stream::Text(text) = &call.walker.input
    {
        code.push(text.to_string());
    }
    scan(call, &code.join("\n"));
}

pub fn operand_is_code(call: &mut Call, arguments: &Arguments) {
    scan(call, arguments.operand(0).unwrap_or_default());
}

fn scan(call: &mut Call, code: &str) {
    let tokens = tokens(code, Syntax::General);
    call.walker.spend(tokens.len() / 4);
    // Code that names the environment may print it. That matters only once a secret has been loaded
    // into it.
    if NAMES_ENVIRONMENT.iter().any(|name| code.contains(name)) {
        call.walker.prints_variables(&[], &call.state);
    }
    let mut known: HashMap<&str, String> = HashMap::new();
    // The variable of the latest loop over literal paths, and those paths.
    let mut loop_variable = "";
    let mut loop_paths = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let Token::Name(name) = token else { continue };
        // A call's arguments are near it. The bound keeps the scan linear.
        let after = tokens
            .get(index + 1..tokens.len().min(index + 60))
            .unwrap_or_default();
        let before = tokens
            .get(index.saturating_sub(20)..index)
            .unwrap_or_default();
        if let [Token::Mark('='), value @ ..] = after {
            let statement = value
                .split(|token| matches!(token, Token::Mark(';' | '\n')))
                .next()
                .unwrap_or_default();
            match path(statement, &known) {
                Some(path) => known.insert(name, path),
                None => known.remove(name),
            };
        } else if let Some(paths) = looped_paths(before, after, &known) {
            (loop_variable, loop_paths) = (name, paths);
        } else {
            let receiver = receiver(before);
            let arguments = call_arguments(after);
            function(call, name, receiver, &arguments, &known);
            for path in &loop_paths {
                let known = HashMap::from([(loop_variable, path.clone())]);
                function(call, name, receiver, &arguments, &known);
            }
        }
    }
}

/// The literal paths of a loop, if the name between `before` and `after` is that loop's variable.
fn looped_paths(
    before: &[Token],
    after: &[Token],
    known: &HashMap<&str, String>,
) -> Option<Vec<String>> {
    let [.., Token::Name("for" | "const" | "let")] = before else {
        return None;
    };
    let [Token::Name("in" | "of"), Token::Mark('[' | '('), items @ ..] = after else {
        return None;
    };
    let items = items
        .iter()
        .take_while(|token| matches!(token, Token::Text(_) | Token::Mark(',')));
    Some(
        items
            .filter_map(|item| path(std::slice::from_ref(item), known))
            .collect(),
    )
}

/// What stands before the `.` of a method call.
fn receiver<'a, 'c>(before: &'a [Token<'c>]) -> &'a [Token<'c>] {
    let [head @ .., Token::Mark('.')] = before else {
        return &[];
    };
    let mut depth = 0usize;
    let start = head.iter().rposition(|token| {
        depth = (depth + usize::from(*token == Token::Mark(')')))
            .saturating_sub(usize::from(*token == Token::Mark('(')));
        depth == 0
    });
    let start = start.map_or(0, |start| {
        match (
            head.get(start),
            start.checked_sub(1).and_then(|name| head.get(name)),
        ) {
            (Some(Token::Mark('(')), Some(Token::Name(_))) => start - 1,
            _ => start,
        }
    });
    head.get(start..).unwrap_or_default()
}

/// Perl and Ruby need no brackets around arguments.
fn call_arguments<'a, 'c>(after: &'a [Token<'c>]) -> Vec<&'a [Token<'c>]> {
    let inside = after.strip_prefix(&[Token::Mark('(')]).unwrap_or(after);
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    for (index, token) in inside.iter().chain([&Token::Mark(';')]).enumerate() {
        match token {
            Token::Mark('(' | '[') => depth += 1,
            Token::Mark(')' | ']') if depth > 0 => depth -= 1,
            Token::Mark('\n') if inside.len() < after.len() => start += usize::from(start == index),
            Token::Mark(end @ (',' | ')' | ';' | '\n')) if depth == 0 => {
                arguments.extend(inside.get(start..index));
                start = index + 1;
                if *end != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    arguments
}

/// A literal, a variable that holds one, or `Path(…)` and `join(…)` of those.
fn path(expression: &[Token], known: &HashMap<&str, String>) -> Option<String> {
    let mut pieces = Vec::new();
    for token in expression {
        match token {
            Token::Text(text) => pieces.push(text.clone()),
            Token::Name(name) if known.contains_key(name) => {
                pieces.extend(known.get(name).cloned())
            }
            Token::Name(name) if listed("Path pathlib Pathname new os path join resolve", name) => {
            }
            Token::Mark('(' | ')' | ',' | '.' | '/' | '$') => {}
            _ => return None,
        }
    }
    Some(pieces.join("/"))
        .filter(|path| !path.is_empty() && !path.contains(['\n', '{']) && path.len() < 4096)
}

/// Notes the effects of one call of the function or method `name`.
fn function(
    call: &mut Call,
    name: &str,
    receiver: &[Token],
    arguments: &[&[Token]],
    known: &HashMap<&str, String>,
) {
    let argument = |index: usize| path(arguments.get(index)?, known);
    let on_module = receiver.iter().any(|token| match token {
        Token::Name(module) => listed(FILE_MODULES, module),
        Token::Text(module) => listed(FILE_MODULES, module.trim_start_matches("node:")),
        Token::Mark(_) => false,
    });
    let own_path = if on_module {
        None
    } else {
        path(receiver, known)
    };
    let is_file_call = on_module || receiver.is_empty();
    let first = argument(0);
    let second = argument(1);
    let mut files = Files::default();
    match name {
        "open" | "fopen" | "openSync" => {
            let mut target = own_path.or(first);
            // Perl names a handle first, and may put the mode in front of the path.
            if target.is_none()
                && call.invocation.name() == "perl"
                && let Some(path) = argument(2).or(second)
            {
                target = Some(path.trim_start_matches(['>', '<', '+', ' ']).to_owned());
            }
            if let Some(path) = target {
                open(call, &path, arguments);
            }
        }
        "chdir" if is_file_call => {
            call.change_directory(&first.unwrap_or_else(|| SOME_NAME.into()))
        }
        "write_text" | "write_bytes" | "touch" => files.written = own_path,
        "read_text" | "read_bytes" => files.read = own_path,
        "unlink" | "rmdir" if own_path.is_some() => files.removed = own_path,
        "write" if on_module => files.written = first,
        "read" | "readlines" if on_module => files.read = first,
        "remove" | "delete" if on_module => files.removed = first,
        "replace" if on_module => (files.removed, files.written) = (first, second),
        _ if listed(WRITES_FIRST, name) => files.written = first,
        _ if listed(REMOVES_FIRST, name) => files.removed = first,
        _ if listed(READS_FIRST, name) => files.read = first,
        _ if listed(COPIES, name) && is_file_call => (files.read, files.written) = (first, second),
        _ if listed(MOVES, name) && is_file_call => {
            (files.removed, files.written) = (first, second)
        }
        _ if listed(RUNS, name) || (on_module && listed("run call exec spawn", name)) => {
            run(call, arguments)
        }
        _ => {}
    }
    files.report(call, name);
}

/// The files that one call of a function touches.
#[derive(Default)]
struct Files {
    read: Option<String>,
    written: Option<String>,
    removed: Option<String>,
}

impl Files {
    fn report(&self, call: &mut Call, function: &str) {
        if let Some(path) = &self.read {
            call.read(path);
        }
        match &self.written {
            Some(path) if listed(REPLACE_CONTENT, function) => call.overwrite(path),
            Some(path) => call.write(path),
            None => {}
        }
        match &self.removed {
            // A file that is moved is not lost, so it is not reported as discarded.
            Some(path) if listed("rmdir replace", function) || listed(MOVES, function) => {
                call.remove(path)
            }
            Some(path) => call.delete(path),
            None => {}
        }
    }
}

/// Notes that `path` is opened. Any string among the arguments that looks like a mode is taken for
/// one.
fn open(call: &mut Call, path: &str, arguments: &[&[Token]]) {
    let mut modes = arguments
        .iter()
        .copied()
        .flatten()
        .filter_map(|token| match token {
            Token::Text(text) if is_mode(text) => Some(text),
            _ => None,
        });
    if modes.clone().any(|mode| mode.contains('w')) {
        call.overwrite(path);
    } else if modes.any(|mode| mode.contains(['a', 'x', '+', '>'])) {
        call.write(path);
    } else {
        call.read(path);
    }
}

fn is_mode(text: &str) -> bool {
    (text.len() < 4 && text.chars().all(|c| "rwaxbt+".contains(c))) || text.starts_with(['>', '+'])
}

/// Follows a call that starts a program. One string is shell code, and several are a command's
/// words.
fn run(call: &mut Call, arguments: &[&[Token]]) {
    let positional = arguments.iter().take_while(|argument| {
        !argument.contains(&Token::Mark('=')) && !argument.contains(&Token::Mark('{'))
    });
    let words: Vec<_> = positional
        .copied()
        .flatten()
        .filter_map(|token| match token {
            Token::Text(text) => Some(text.clone()),
            Token::Name(_) => Some(SOME_NAME.to_string()),
            Token::Mark(_) => None,
        })
        .collect();
    call.launch(|call| match words.as_slice() {
        [source] => call.probable_shell(source),
        words => call.start(words),
    });
}
