//! Code given to an interpreter on the command line or in a heredoc.
//!
//! This finds only what is plain: a file function called on a literal path, or on a variable that
//! was set to one. Whatever else the code does is caught afterwards, by the watch on protected
//! files.

use std::collections::HashMap;

use crate::programs::Call;
use crate::programs::spec::Arguments;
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
/// Names too common to mean a file unless one of these modules is in front.
const FILE_MODULES: &str = "os shutil File FileUtils IO Bun Deno fs subprocess child_process";

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(String),
    Mark(char),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Only `"` opens a string, and `/` may open a regular expression.
    Awk,
    /// Python, JavaScript, Perl, Ruby and the like.
    General,
}

/// Splits code of any C-like or scripting language well enough to tell strings from the rest.
pub fn tokens(mut code: &str, syntax: Syntax) -> Vec<Token<'_>> {
    let is_awk = syntax == Syntax::Awk;
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let name_end = code
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(code.len());
        let (word, after_word) = code.split_at_checked(name_end).unwrap_or((code, ""));
        let rest = code.get(first.len_utf8()..).unwrap_or_default();
        let expects_value = !matches!(
            tokens.last(),
            Some(Token::Name(_) | Token::Text(_) | Token::Mark(')' | ']' | '+' | '-'))
        );
        code = if !word.is_empty() {
            // Python's string prefixes are not names.
            if is_awk || !(listed("r f b rb", word) && after_word.starts_with(['"', '\''])) {
                tokens.push(Token::Name(word));
            }
            after_word
        } else if first == '"' || (!is_awk && "'`".contains(first)) {
            let closing = ["\"\"\"", "'''"]
                .into_iter()
                .find(|triple| !is_awk && code.starts_with(triple));
            let closing = closing.or(code.get(..1)).unwrap_or_default();
            let (text, after) = until(code.get(closing.len()..).unwrap_or_default(), closing);
            tokens.push(Token::Text(text));
            after
        } else if first == '/' && is_awk && expects_value {
            tokens.push(Token::Name(""));
            until(rest, "/").1
        } else if first == '#' || (!is_awk && code.starts_with("//")) {
            code.trim_start_matches(|c| c != '\n')
        } else {
            tokens.extend((first == '\n' || !first.is_whitespace()).then_some(Token::Mark(first)));
            rest
        };
    }
    tokens
}

fn until<'a>(mut code: &'a str, closing: &str) -> (String, &'a str) {
    let mut text = String::new();
    loop {
        if let Some(after) = code.strip_prefix(closing) {
            return (text, after);
        }
        let mut chars = code.chars();
        match chars.next() {
            None => return (text, ""),
            Some('\\') => text.extend(chars.next().map(|c| if c == 'n' { '\n' } else { c })),
            Some(c) => text.push(c),
        }
        code = chars.as_str();
    }
}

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
    if let (Stream::Text(text), None | Some("-" | "/dev/stdin"), true) =
        (&call.walker.input, arguments.operand(0), code.is_empty())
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
    if [
        "process.env",
        "os.environ",
        "getenv",
        "ENV[",
        "$ENV",
        "%ENV",
    ]
    .iter()
    .any(|name| code.contains(name))
    {
        call.walker.prints_variables(&[], &call.state);
    }
    let mut known: HashMap<&str, String> = HashMap::new();
    // The variable of the latest loop over literal paths, and those paths.
    let mut looped: Option<(&str, Vec<String>)> = None;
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
        } else if let (
            [.., Token::Name("for" | "const" | "let")],
            [Token::Name("in" | "of"), Token::Mark('[' | '('), items @ ..],
        ) = (before, after)
        {
            let items = items
                .iter()
                .take_while(|token| matches!(token, Token::Text(_) | Token::Mark(',')));
            let paths: Vec<_> = items
                .filter_map(|item| path(std::slice::from_ref(item), &known))
                .collect();
            looped = Some((*name, paths)).filter(|(_, paths)| !paths.is_empty());
        } else {
            let receiver = receiver(before);
            let arguments = call_arguments(after);
            function(call, name, receiver, &arguments, &known);
            for (variable, path) in looped
                .iter()
                .flat_map(|(variable, paths)| paths.iter().map(|path| (*variable, path.clone())))
            {
                function(
                    call,
                    name,
                    receiver,
                    &arguments,
                    &HashMap::from([(variable, path)]),
                );
            }
        }
    }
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
    let mut replaces = listed(REPLACE_CONTENT, name);
    let (read, written, removed) = match name {
        "open" | "fopen" | "openSync" => {
            let texts = arguments.iter().copied().flatten().filter_map(|token| {
                if let Token::Text(text) = token {
                    Some(text)
                } else {
                    None
                }
            });
            let is_mode = |text: &&String| {
                (text.len() < 4 && text.chars().all(|c| "rwaxbt+".contains(c)))
                    || text.starts_with(['>', '+'])
            };
            replaces = texts.clone().filter(is_mode).any(|mode| mode.contains('w'));
            let writes = texts
                .filter(is_mode)
                .any(|mode| mode.contains(['w', 'a', 'x', '+', '>']));
            // Perl names a handle first, and may put the mode in front of the path.
            let perl = argument(2)
                .or(second)
                .map(|path| path.trim_start_matches(['>', '<', '+', ' ']).to_owned());
            let mut target = own_path.or(first);
            if call.invocation.name() == "perl" {
                target = target.or(perl);
            }
            if writes {
                (None, target, None)
            } else {
                (target, None, None)
            }
        }
        "chdir" if is_file_call => {
            return call.change_directory(&first.unwrap_or_else(|| SOME_NAME.into()));
        }
        "write_text" | "write_bytes" | "touch" => (None, own_path, None),
        "read_text" | "read_bytes" => (own_path, None, None),
        "unlink" | "rmdir" if own_path.is_some() => (None, None, own_path),
        "write" if on_module => (None, first, None),
        "read" | "readlines" if on_module => (first, None, None),
        "remove" | "delete" if on_module => (None, None, first),
        "replace" if on_module => (None, second, first),
        _ if listed(WRITES_FIRST, name) => (None, first, None),
        _ if listed(REMOVES_FIRST, name) => (None, None, first),
        _ if listed(READS_FIRST, name) => (first, None, None),
        _ if listed(COPIES, name) && is_file_call => (first, second, None),
        _ if listed(MOVES, name) && is_file_call => (None, second, first),
        _ if listed(RUNS, name) || (on_module && listed("run call exec spawn", name)) => {
            return run(call, arguments);
        }
        _ => return,
    };
    for path in read.iter() {
        call.read(path);
    }
    match &written {
        Some(path) if replaces => call.overwrite(path),
        Some(path) => call.write(path),
        None => {}
    }
    match &removed {
        // A file that is moved is not lost, so it is not reported as discarded.
        Some(path) if listed("rmdir replace", name) || listed(MOVES, name) => call.remove(path),
        Some(path) => call.delete(path),
        None => {}
    }
}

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
