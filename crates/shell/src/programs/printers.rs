//! Programs whose output is worth working out, because a later command may act on it.

use crate::effect::Reach;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::text::base_name;
use crate::value::BELOW;
use crate::walk::Stream;
use crate::{fs, value};

/// `cat FILE` passes on the file unchanged, so the next program in the pipe can be judged by the
/// file's text.
pub fn cat(call: &mut Call, arguments: &Arguments) {
    if let [file] = arguments.operands.as_slice()
        && file != "-"
        && value::is_literal(file)
        && arguments.flags.is_empty()
    {
        call.walker.output = Stream::File(call.state.cwd.join(file).into());
    }
}

pub fn ls(call: &mut Call, arguments: &Arguments) {
    let only_files = !arguments.operands.is_empty()
        && (arguments.has("-d") || !arguments.operands.iter().any(|path| call.is_folder(path)));
    if call.walker.output_matters && only_files && !arguments.has("-l") {
        call.walker.output = Stream::Paths {
            found: arguments.operands.as_slice().into(),
            within: [value::SOME_NAME.to_string()].into(),
        };
    }
}

/// The first field of `grep -n` or `grep -r` is a number or a file name.
pub fn cut(call: &mut Call, arguments: &Arguments) {
    let is_first_field = arguments.value("-d") == Some(":") && arguments.value("-f") == Some("1");
    call.walker.output = if is_first_field && arguments.operands.is_empty() {
        Stream::Names
    } else {
        names_only(&call.walker.output)
    };
}

/// A list of names is still a list of names if `tr` changes only white space.
pub fn tr(call: &mut Call, arguments: &Arguments) {
    let is_space = |set: &String| {
        set.replace("\\n", "")
            .replace("\\0", "")
            .replace("\\r", "")
            .replace("[:space:]", "")
            .trim()
            .is_empty()
    };
    if arguments.operands.iter().all(is_space) {
        call.walker.output = names_only(&call.walker.input);
    }
}

fn names_only(stream: &Stream) -> Stream {
    if matches!(stream, Stream::Names | Stream::Paths { .. }) {
        Stream::Names
    } else {
        Stream::Unknown
    }
}

pub fn less(call: &mut Call, arguments: &Arguments) {
    if arguments
        .operands
        .iter()
        .any(|operand| operand.starts_with('+') && operand.contains(['!', '|', 's', 'v']))
    {
        call.unknown("a start-up command of `less`");
    }
}

/// `basename` and `dirname`.
pub fn path_part(call: &mut Call, arguments: &Arguments) {
    let Some(path) = arguments
        .operand(0)
        .filter(|path| value::has_known_folder(path) && arguments.flags.is_empty())
    else {
        call.walker.output = if arguments
            .operands
            .iter()
            .any(|path| path.contains(value::ANYTHING))
        {
            Stream::Unknown
        } else {
            Stream::Names
        };
        return;
    };
    let path = path.replace(value::INCIDENTAL, "");
    let part = if call.invocation.name() == "basename" {
        let name = base_name(&path);
        arguments
            .operand(1)
            .and_then(|suffix| name.strip_suffix(suffix))
            .unwrap_or(name)
    } else {
        match path.trim_end_matches('/').rsplit_once('/') {
            None => ".",
            Some(("", _)) => "/",
            Some((folder, _)) => folder,
        }
    };
    call.walker.output = Stream::text(part);
}

/// `date`, `seq` and `expr` print a number, unless a format adds text of its own.
pub fn numbers(call: &mut Call, arguments: &Arguments) {
    let is_plain = |word: &String| {
        let fields = word.strip_prefix("+%").map(|format| {
            format
                .split('%')
                .all(|field| field.chars().skip(1).all(|c| "-_:TZ".contains(c)))
        });
        fields.unwrap_or_else(|| {
            word.chars()
                .all(|c| c.is_ascii_digit() || c == BELOW || "+*-".contains(c))
        })
    };
    if arguments.operands.iter().all(is_plain) && !arguments.has("-f -s --format --separator") {
        call.walker.output = Stream::text(BELOW.to_string());
    }
}

pub fn mktemp(call: &mut Call, arguments: &Arguments) {
    let template = arguments
        .operand(0)
        .map(|template| template.replace('X', "") + &BELOW.to_string());
    let path = match (template, arguments.value("-p --tmpdir")) {
        (Some(template), None) if !arguments.has("-t --tmpdir") => template,
        (template, folder) => {
            format!(
                "{}/{}",
                folder.unwrap_or("/tmp"),
                template.unwrap_or(format!("tmp.{BELOW}"))
            )
        }
    };
    if !arguments.has("-u --dry-run") {
        let reach = if arguments.has("-d --directory") {
            Reach::NewFolder
        } else {
            Reach::Content
        };
        call.walker.write(&path, reach, &call.state);
    }
    call.walker.output = Stream::text(path);
}

/// `realpath` and `readlink -f` print another name for the same file.
pub fn real_path(call: &mut Call, arguments: &Arguments) {
    let resolves = call.invocation.name() == "realpath" || arguments.has("-f -e -m --canonicalize");
    if let [path] = arguments.operands.as_slice()
        && resolves
        && value::is_literal(path)
        && !call.state.cwd_unknown
        && !arguments.has("--relative-to --relative-base")
    {
        let real = fs::resolve(call.walker.surroundings.disk, &call.state.cwd.join(path));
        call.walker.output = Stream::text(real.to_string_lossy());
    }
}

/// `strings @FILE` takes its arguments from that file, and shows them in its errors.
pub fn strings(call: &mut Call, arguments: &Arguments) {
    for file in arguments
        .operands
        .iter()
        .filter_map(|operand| operand.strip_prefix('@'))
    {
        call.read(file);
    }
}

pub fn bat(call: &mut Call, arguments: &Arguments) {
    if arguments.operand(0) == Some("cache") {
        call.unknown("`bat cache`, which writes files");
    }
}

/// An expression of yq's can load a file by name.
pub fn yq(call: &mut Call, arguments: &Arguments) {
    for rest in arguments
        .operands
        .iter()
        .flat_map(|operand| operand.split("load").skip(1))
    {
        call.read(rest.split('"').nth(1).unwrap_or_default());
    }
}
