//! `fd`: which files it hands to which command.

use crate::programs::Call;
use crate::programs::find::{Execution, execute};
use crate::programs::spec::{Arguments, Operands, Role, tool};
use crate::value::BELOW;
use crate::walk::Stream;

/// `fd` takes a regular expression. Only an extension or a plain name is worked out from it, and
/// the rest of each path stays unknown.
pub fn fd(call: &mut Call, _: &Arguments) {
    const OPTIONS: &[(&str, Role)] = &[(
        "-e -t -E -d -S -j -c --extension --type --exclude --max-depth --size --color",
        Role::Text,
    )];
    let words = call.invocation.arguments.clone();
    let starts_command = |word: &String| {
        word.starts_with("--exec")
            || (!word.starts_with("--") && word.starts_with('-') && word.contains(['x', 'X']))
    };
    let (own, command) = words
        .split_at_checked(words.iter().position(starts_command).unwrap_or(words.len()))
        .unwrap_or_default();
    let arguments = tool("fd", Operands::Ignored).options(OPTIONS).parse(own);
    let name = match (arguments.value("-e --extension"), arguments.operand(0)) {
        (Some(extension), _) => format!("{BELOW}.{extension}"),
        (_, Some(pattern)) if pattern.len() > 1 => pattern
            .replace(['^', '$', '\\'], "")
            .replace('*', &BELOW.to_string()),
        _ => BELOW.to_string(),
    };
    let here = [".".to_owned()];
    let starts = match arguments.operands_from(1) {
        [] => &here,
        starts => starts,
    };
    let found: Vec<_> = starts
        .iter()
        .map(|start| format!("{start}/{name}"))
        .collect();
    if let Some((option, rest)) = command.split_first() {
        let joined = option
            .split_once('=')
            .map(|(_, program)| program.to_owned());
        let placeholder = "{}".to_owned();
        let mut command: Vec<_> = joined
            .iter()
            .chain(rest)
            .take_while(|word| *word != ";")
            .collect();
        if !command.iter().any(|word| word.contains("{}")) {
            command.push(&placeholder);
        }
        execute(call, &command, &found, Execution::Each);
    }
    call.walker.output = Stream::paths(found);
}
